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

// Zero, with a listener and a cache, is ready for use.
struct fetches {
	const struct listener *listener;
	struct search_path search;
	struct file_cache cache;
	VEC(struct fetch) all;
	size_t unfinished;
	uint64_t bytes, wanted_bytes;
	bool has_warned_of_cache;
};

void fetches_deinit(struct fetches *fetches);

// Asks for the module's file unless this machine has it. Returns the path at which the copy is or
// will be, for the caller to free; or NULL. The copy stays in the cache until deinit.
char *fetches_meet(struct fetches *fetches, struct wire *wire, const char *host,
		   const struct trace_module *module);
// For WIRE_FILE and WIRE_FILE_END.
void fetches_take(struct fetches *fetches, const struct wire_frame *frame);
