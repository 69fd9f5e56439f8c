// Which events watch the targets: the cheapest that the plan and the privileges allow.
#pragma once

#include "collect/filter/target_filter.h"
#include "collect/sampler/sampler.h"

enum event_layout {
	// An event of its own reports every switch, beside the timer and any counters.
	LAYOUT_FOLLOWING,
	// The inherited timer reports mappings and threads too. Another event reports switches, but
	// only while that stays cheap.
	LAYOUT_ONE_TIMER,
	// Each CPU has a timer, and the targets have no events.
	LAYOUT_CPU_TIMERS,
};

struct layout_choice {
	enum event_layout layout;
	struct target_filter *filter; // for the CPUs' timers, unless the whole machine is wanted
	int seat_fd;		      // held for as long as the filter
	struct cpus cpus;	      // on which the targets can run
	bool has_all_cpus;
};

void layout_choose(const struct sampling_plan *plan, struct layout_choice *choice);
// Gives up the filter, whose rings must be gone, for timers on the threads.
void layout_fall_back(const struct sampling_plan *plan, struct layout_choice *choice,
		      const struct error *why);
void layout_choice_deinit(struct layout_choice *choice);
