// How well the threads that were running or ready to filled the CPUs that the target may use.
#pragma once

#include "present/report/report.h"

enum utilization {
	UTILIZATION_IDLE,
	UTILIZATION_POOR,
	UTILIZATION_OK,
	UTILIZATION_IDEAL,
	UTILIZATION_OVER,
	UTILIZATIONS
};

static inline enum utilization utilization_of(uint64_t threads, uint64_t cpus)
{
	uint64_t percent_times_cpus = threads * 100;
	return (threads > 0) + (percent_times_cpus > 50 * cpus) + (percent_times_cpus > 85 * cpus) +
	       (percent_times_cpus > 115 * cpus);
}

// How many levels of concurrency are told apart, from 0. The last stands for all higher ones too.
size_t concurrency_levels(const struct profile *profile);

// The elapsed time, within the time filter and outside pauses, by how many threads ran or were
// ready.
struct concurrency_sums {
	VEC(uint64_t) ns; // by level
	uint64_t total_ns;
	double thread_ns;
};

// Leaves them empty under filters on anything but time, of which they know nothing.
void sum_concurrency(const struct report *report, struct concurrency_sums *sums);
// The summary's histogram.
struct error *add_utilization(struct report *report);
