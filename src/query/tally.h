// How one row of the samples counts: in which sum, and with how much of its weight.
#pragma once

#include "analysis/cpu/effort.h"
#include "base/macros.h"
#include "query/filter.h"
#include "query/metric.h"

// A row adds to one of these, so that the sums of a stack stay small where they are added up.
enum lane {
	LANE_POOR, // to LANE_OVER, as the quantities
	LANE_OVER = LANE_POOR + UTILIZATION_OVER - UTILIZATION_POOR,
	LANE_WAIT,
	LANE_PREEMPTED,
	LANE_BLAME,
	LANES
};

struct tally {
	uint64_t ns, rows;
};

static inline void tally_add(struct tally *sum, struct tally more)
{
	*sum = (struct tally){sum->ns + more.ns, sum->rows + more.rows};
}

void add_tally_to(struct amounts *amounts, struct tally tally, enum lane lane, enum effort effort);

struct stack_time {
	uint64_t cpu_ns, wait_ns;
};

static inline void stack_time_add(struct stack_time *time, enum lane lane, uint64_t ns)
{
	if (lane <= LANE_OVER)
		time->cpu_ns += ns;
	else if (lane == LANE_WAIT)
		time->wait_ns += ns;
}

// A row without frames is shown as one of unknown code.
static inline uint32_t sampled_stack(uint32_t stack)
{
	return stack == STACK_ROOT ? STACK_UNKNOWN : stack;
}

enum { LISTED_LEVELS = 256 };

struct tallying {
	const struct profile *profile;
	const struct filters *filters;
	bool has_off_cpu_rows;
	uint64_t usable_cpus;
	uint8_t lane_of_level[LISTED_LEVELS];
};

void tallying_init(struct tallying *tallying, const struct profile *profile,
		   const struct filters *filters);

static inline enum lane lane_of_level(uint64_t threads, uint64_t cpus)
{
	return LANE_POOR + utilization_of(MAX(threads, 1), cpus) - UTILIZATION_POOR;
}

static inline enum lane lane_of(const struct tallying *tallying, uint64_t kind, uint64_t threads)
{
	if (!sample_is_cpu_time(kind))
		return kind == SAMPLE_BLAME	  ? LANE_BLAME
		       : kind == SAMPLE_PREEMPTED ? LANE_PREEMPTED
						  : LANE_WAIT;
	return threads < LISTED_LEVELS ? tallying->lane_of_level[threads]
				       : lane_of_level(threads, tallying->usable_cpus);
}

enum overlap { OVERLAP_NONE, OVERLAP_PART, OVERLAP_WHOLE };

// Of a chunk with the time filter. Only the rows of one that overlaps in part need be clipped.
enum overlap chunk_overlap(const struct tallying *tallying, size_t index);
// Whether any of the row lies in the time filter. One that is not CPU time is cut to what does.
// `threads` is its concurrency.
bool clip_row(const struct filters *filters, uint64_t time_ns, uint64_t threads,
	      uint64_t *weight_ns, uint64_t *kind);
