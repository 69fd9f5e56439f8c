#include "collect/analysis.h"

#define AS_EXPLORATION "ge", "The same as uarch-exploration.", "uarch-exploration"

static const struct collect_type types[] = {
	{"uarch-exploration", "ue",
	 "What holds the CPU up in each function: top-down shares, CPI and miss rates.",
	 .is_of_events = true, .next_steps = {"summary", "hw-events"}},
	{"general-exploration", AS_EXPLORATION},
	{"nehalem-general-exploration", AS_EXPLORATION},
	// It needs the timer only to place CPU time among pauses, tasks and frames.
	{"performance-snapshot", "ps",
	 "Counts for the whole program, and which analysis to run next.", .is_of_events = true,
	 .slowing = 4, .next_steps = {"summary"}},
	{"runsa", "runsa", "Sample the events of -knob event-config, beside CPU time.",
	 .is_of_events = true, .next_steps = {"hw-events", "top-down"}},
	{"runss", "runss", "Sample CPU time with the timer alone.", "hotspots"},
	{0},
};

const struct analysis_collection events_collection = {.types = types, .is_always_on = true};
