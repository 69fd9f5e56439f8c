// How long the collector may sleep between rounds. Each wake-up costs as much as ten samples and
// takes a CPU from the target, so it hurries only for what spoils when it is read late.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// What the recorder has seen so far.
struct pace_signs {
	int64_t resumed_ns;
	int64_t active_ns;     // the target last used a CPU
	uint64_t deep_samples; // whose stacks outgrew their copies
	uint64_t missed_files; // that were gone before they could be opened
	bool reads_live;       // code that a process rewrites, or records from inside one
};

// Zero is ready.
struct pace {
	struct pace_signs seen;
	int64_t hurry_until_ns;
	bool is_idle; // the rings should then wake the collector, and not the time to fill them
};

// After each round. Returns how long the next can wait.
int64_t pace_next_round_ns(struct pace *pace, struct pace_signs signs, int64_t now_ns);
