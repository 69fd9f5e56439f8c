// Decides whether records of switches still cost the targets next to nothing.
#pragma once

#include "base/clock.h"
#include "base/macros.h"

#include <stdbool.h>

// Rough costs on x86-64: a record, and one CPU's copy of the event for a new thread.
#define SWITCH_RECORD_COST_NS 300
#define EVENT_COPY_COST_NS NS_PER_US
// What may be spent at once, beyond the share.
#define SWITCH_ALLOWANCE_NS (2 * NS_PER_MS)

enum {
	SWITCH_SHARE_PER_MILLE = 2,
	// Beside the faster timer, which costs more anyway, they tell how long short threads ran.
	BURST_SWITCH_SHARE_PER_MILLE = 30,
};

// Zero is ready.
struct switch_budget {
	int64_t debt_ns;
	int64_t ran_ns; // by all targets, at the last check
};

static inline void switch_budget_spend(struct switch_budget *budget, int64_t cost_ns)
{
	budget->debt_ns += cost_ns;
}

static inline bool switch_budget_is_spent(struct switch_budget *budget, int64_t ran_ns,
					  bool is_bursting)
{
	int64_t share = is_bursting ? BURST_SWITCH_SHARE_PER_MILLE : SWITCH_SHARE_PER_MILLE;
	budget->debt_ns = MAX(budget->debt_ns - (ran_ns - budget->ran_ns) * share / 1000, 0);
	budget->ran_ns = ran_ns;
	return budget->debt_ns > SWITCH_ALLOWANCE_NS;
}
