// Recovers the last CPU time of processes that were reaped before their clocks could be read.
//
// The kernel adds that time to the parent's account of its children. What those accounts gain
// beyond the time that is booked already is shared among the processes that have just ended. Where
// that is in doubt, as for a parent that lets the kernel reap, too little is booked.
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct reaped_process {
	uint32_t thread; // its main one
	int64_t ended_ns;
	int64_t known_ns; // what it adds to the accounts, of time that needs no booking
	int64_t most_ns;  // that it can have used beyond that
	int64_t claim_ns; // its weight in the sharing
	int64_t share_ns; // set by reaping_share
};

// The sum of the parents' accounts, which the kernel rounds down.
struct children_reading {
	int64_t ns, doubt_ns;
	int64_t time_ns; // just after it; 0 for no reading
};

// Zero is ready.
struct reaping {
	int64_t known_ns;		  // how much of the accounts needs no booking
	VEC(struct reaped_process) ended; // in order
	size_t waited;			  // of those, how many are in `known_ns`, but have no share
};

void reaping_deinit(struct reaping *reaping);

// Nothing that is in the accounts by now is to be booked.
void reaping_restart(struct reaping *reaping, struct children_reading reading);
// Every process that had ended by the time of the reading must be in the list. Returns how many of
// them have been given their shares, and are to be dropped.
size_t reaping_share(struct reaping *reaping, struct children_reading reading);
