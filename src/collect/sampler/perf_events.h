// The events that one collection opens, and their rings.
#pragma once

#include "collect/sampler/cpu_rings.h"
#include "collect/sampler/event_layout.h"

enum event_role {
	ROLE_TRACKING, // switches, mappings and threads, as far as the layout has them here
	ROLE_STEADY,   // the timer
	ROLE_BURST,    // a faster timer, for while short threads abound
	ROLE_SWITCH,   // a sample at each switch, where waits are recorded and the kernel is seen
	EVENT_ROLES
};

// The period of ROLE_SWITCH, which tells its samples from those of timers.
enum { EACH_SWITCH = 1 };

struct perf_events {
	struct perf_event_attr attrs[EVENT_ROLES];
	struct layout_choice choice;
	bool has_tracking, has_burst, has_switch;
	int64_t asked_interval_ns;
	unsigned interval_turn;
	uint64_t lost_by_closed;
	struct cpu_rings rings;
	VEC(int) fds[EVENT_ROLES];
};

// Maps the largest rings that this user may lock, and fits the stack copy to them. With a filter,
// it also opens the CPUs' timers, while another layout can still be chosen.
struct error *perf_events_init(struct perf_events *events, const struct sampling_plan *plan,
			       bool sample_kernel);
void perf_events_deinit(struct perf_events *events);

// Whether they are on threads and what those start, rather than on CPUs.
bool perf_events_are_inherited(const struct perf_events *events);
// Opens them for a thread and all that it later starts, or with -1 for each CPU. Returns 0 or an
// errno value. Short of descriptors, it first gives up the records of switches, if it may.
int perf_events_add(struct perf_events *events, pid_t tid);
int perf_events_add_burst(struct perf_events *events, pid_t tid);
// Takes them from all threads, for good.
void perf_events_close(struct perf_events *events, enum event_role role);
// Whether no thread has inherited timers any more.
bool perf_events_have_ended(const struct perf_events *events);
void perf_events_switch(const struct perf_events *events, enum event_role role, bool on);
// The samples that did not fit their ring, where the kernel counts them; otherwise 0.
uint64_t perf_events_lost_samples(const struct perf_events *events);
