// Gives numbers to the things that threads wait for, and defines each in the trace.
#pragma once

#include "collect/record/tasks.h"

// Past this many, further locks and files are counted together by their type.
enum { MOST_SYNC_OBJECTS = 1 << 18 };

// One that has an address or a path.
struct known_object {
	uint32_t id;
	enum sync_type type;
	uint64_t creator;
	uint32_t process; // 0 for a file
	int64_t used_ns;  // the first sweep after its last use; 0 until then
};

// Zero is ready.
struct sync_objects {
	VEC(struct known_object) known;
	struct map by_address, by_path; // give indexes
	struct map region_by_frame;	// gives ids
	uint32_t last_id;
	uint32_t by_type[SYNC_TYPES];
};

void sync_objects_deinit(struct sync_objects *objects);

// The one that stands for all of a type.
uint32_t sync_object_of_type(struct sync_objects *objects, struct live_process *process,
			     enum sync_type type);
// Of one that either stands for its type, or is a file.
enum sync_type sync_object_type(const struct sync_objects *objects, uint32_t id);
// A new one that only has a type; or, given its id, the same with another type.
uint32_t sync_object_of_site(struct sync_objects *objects, struct live_process *process,
			     uint32_t id, enum sync_type type);
// `creator` is the return address of the call that made it, or 0. A futex that lies inside a known
// object is that object.
uint32_t sync_object_at(struct sync_objects *objects, struct live_process *process,
			enum sync_type type, uint64_t address, uint64_t creator);
// By the text of its descriptor's link in /proc, which must be read
// before the call that waited returns to the program: descriptors and inodes are soon reused.
uint32_t sync_object_of_file(struct sync_objects *objects, struct live_process *process,
			     const char *link);
// What a futex call waits for, by its first three arguments.
uint32_t sync_object_of_futex(struct sync_objects *objects, struct live_process *process,
			      const uint64_t arguments[3]);
// The parallel region with code at this frame of the collector's.
uint32_t sync_object_of_region(struct sync_objects *objects, struct live_process *process,
			       uint32_t frame);

// For the sweep of a ring buffer: keeps the ids in `held`, and those that its window may refer to.
void sync_objects_keep(struct sync_objects *objects, const struct tasks *tasks,
		       const struct map *held, const struct sweep *sweep);
