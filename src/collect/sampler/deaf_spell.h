// Where the timer is the only event, a pause also silences the records of mappings and threads.
// This learns from /proc what has happened meanwhile.
#pragma once

#include "collect/sampler/perf_events.h"
#include "collect/sampler/proc_watch.h"

// Zero, with the first two set, is ready.
struct deaf_spell {
	struct proc_watch watch;
	const struct perf_events *events;
	bool has_begun, has_ever_begun;
	int64_t swept_ns;
};

// Call after each round of records while the timer is off.
void deaf_spell_go_on(struct deaf_spell *spell, int64_t now_ns);
// Call once the timer is on again.
void deaf_spell_end(struct deaf_spell *spell);
