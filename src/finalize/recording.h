// A trace read into a profile. Everything is then in place but the meaning of the frames, which
// wait as sites, sorted by the code that they lie in.
#pragma once

#include "base/error.h"
#include "store/result/profile.h"
#include "store/trace/reader.h"

enum { MOST_INFO_KEYS = 1024 };

// A distinct place in code that some sample's stack holds.
struct code_site {
	uint64_t offset;
	uint32_t frame; // in the profile, still to be filled in
	bool sampled;	// was running, and not only calling
	bool is_region; // stands for an OpenMP region
};

// A label value in a module's data, which a symbol may name.
struct static_value {
	uint64_t address;
	uint32_t value;
};

// The code of one or more modules of the trace: a file may have been mapped under several.
struct code_origin {
	struct trace_module module;	  // strings and bytes are the recording's
	int fd;				  // the collector's, or -1
	VEC(struct code_site) sites;	  // sorted by offset
	VEC(struct trace_symbol) symbols; // in the trace's order, with times as the profile's
	VEC(struct static_value) statics;
	struct map frame_by_offset;
};

struct recording {
	VEC(struct code_origin) origins; // the first is for addresses in no known module
	VEC(bool) sampled;		 // by frame, for its site
	struct intern_pool strings;
	uint64_t trace_bytes;
	bool live;
};

// Starts a recording, and the profile that it is read into.
void recording_init(struct recording *recording, struct profile *profile);
void recording_deinit(struct recording *recording);

// Gives the module the recording's own copies of its texts. Returns a number that is equal for
// modules that are the same code.
uint32_t recording_keep_module(struct recording *recording, struct trace_module *module);

// The frame of that offset in an origin. The first call adds it, with its site.
uint32_t recording_frame_at(struct recording *recording, struct profile *profile, uint32_t origin,
			    uint64_t offset);
// Once all are there. It also marks those that were sampled, and those of regions.
void recording_sort_sites(struct recording *recording, const struct profile *profile);

// Both must be fresh from recording_init. `module_fds` are as in struct finalize_options.
struct error *recording_read(int folder_fd, int fd, const int *module_fds, size_t module_fd_count,
			     struct profile *profile, struct recording *recording);
