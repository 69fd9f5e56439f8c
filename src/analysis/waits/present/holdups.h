// Tells the waits that held a program up from those of threads that had nothing to do.
#pragma once

#include "query/query.h"

enum holdup_kind {
	HOLDUP_BLOCKED, // as Wait Time
	HOLDUP_SPUN,
	HOLDUP_OF_WORKERS, // blocked, in a thread that does a fair part of the program's work
	// No thread was running or ready to, and this wait had to end for the work to go on.
	HOLDUP_STANDSTILL,
	HOLDUP_CAUSED,	    // as Caused Wait
	HOLDUP_CAUSED_IDLY, // the part of that in which the holder was waiting for work
	HOLDUP_KINDS
};

struct holdup {
	uint32_t stack, object;
	uint64_t ns[HOLDUP_KINDS];
	// Left for the findings to fill in:
	uint32_t suspect;
	bool is_locked;
};

struct holdups {
	VEC(struct holdup) list;
};

// One for each stack and object that the query's filters keep.
struct error *find_holdups(const struct query *query, struct view *view, struct holdups *holdups);
