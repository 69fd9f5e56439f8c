// Brings home the sampled files that this machine lacks, and keeps them in the user's cache.
#pragma once

#include "binary/symbols/search.h"
#include "collect/remote/file_cache.h"
#include "collect/remote/wire.h"
#include "store/trace/record.h"

struct fetch {
	uint32_t module;
	int fd;
	char *path;	      // on the target
	char *cached, *draft; // NULL where the cache cannot be written, and `fd` is a memory file
	uint64_t bytes, wanted_bytes, modified_ns;
	int errnum;
	bool has_ended;
};

// On a file in the cache.
struct claim {
	char *path;
	uint64_t needed_until_ns; // the end of the last segment that had it; 0 for the present one
};

// Zero, with a listener and a cache, is ready for use.
struct fetches {
	const struct listener *listener;
	struct search_path search;
	struct file_cache cache;
	uint64_t window_ns; // of a ring buffer, or 0
	VEC(struct claim) claims;
	VEC(struct fetch) all;
	size_t unfinished;
	uint64_t bytes, wanted_bytes;
	bool has_warned_of_cache;
};

void fetches_deinit(struct fetches *fetches);

// Asks for the module's file unless this machine has it. Returns the path at which the copy is or
// will be, for the caller to free; or NULL. The cache keeps the copy until deinit.
char *fetches_meet(struct fetches *fetches, struct wire *wire, const char *host,
		   const struct trace_module *module);
// Gives up the copies that have left a ring buffer's window, so that the cache may drop them.
void fetches_begin_segment(struct fetches *fetches, uint64_t time_ns);
// Says that the present segment needs a copy. False if it was given up, and must be met again.
bool fetches_need(struct fetches *fetches, const char *copy);
// For WIRE_FILE and WIRE_FILE_END.
void fetches_take(struct fetches *fetches, const struct wire_frame *frame);
