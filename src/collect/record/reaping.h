// Recovers the last CPU time of processes that were reaped before their clocks could be read.
//
// The kernel adds that time to the parent's account of its children. What those accounts gain
// beyond the time that is booked already is shared among the processes that have just ended.
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct reaped_process {
	uint32_t thread;      // its main one
	int64_t unclocked_ns; // how long it lived after its clock was last read
	int64_t claim_ns;     // its weight in the sharing
	int64_t share_ns;     // set by reaping_share
};

// The sum of the parents' accounts, which the kernel rounds down.
struct children_reading {
	int64_t ns, doubt_ns;
};

// Zero is ready.
struct reaping {
	bool has_base;
	int64_t known_ns; // how much of the parents' accounts needs no booking
	VEC(struct reaped_process) ended;
	size_t waited; // of those, how many were there at the last sharing
};

void reaping_deinit(struct reaping *reaping);

// Every process that had ended by the time of the reading must have been added to `known_ns`.
// Returns how many of `ended` have been given their shares, and are to be dropped.
size_t reaping_share(struct reaping *reaping, struct children_reading reading);
