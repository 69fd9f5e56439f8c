// The rings of each CPU: how large they are, and how large a copy of the stack they can carry.
#pragma once

#include "collect/filter/target_filter.h"
#include "collect/os/procfs.h"
#include "collect/perf/perf_ring.h"
#include "collect/sampler/sampler.h"

// Samples have a ring of their own, so that a flood of them costs no record of the tracking event.
enum ring_use { RING_TRACKING, RING_SAMPLES, RINGS_PER_CPU };

struct cpu_ring {
	struct perf_ring ring;
	int cpu;
	enum ring_use use;
	// While a round hands over records: this ring's next, or NULL.
	const struct perf_record *upcoming;
};

// A vector, for the macros of base/vec.h. Each CPU's rings follow one another in the order of their
// uses.
struct cpu_rings {
	struct cpu_ring *items;
	size_t count, capacity;
};

struct ring_request {
	const struct sampling_plan *plan;
	const struct cpus *cpus;
	struct target_filter *filter; // fills the tracking rings, unless it is NULL
	bool samples_switches;
};

// Maps the largest rings that this user may lock.
struct error *cpu_rings_map(struct cpu_rings *rings, const struct ring_request *request);
void cpu_rings_deinit(struct cpu_rings *rings);

// The size of each ring of samples.
size_t cpu_rings_sample_bytes(const struct cpu_rings *rings);
// The `sample_stack_user` for a timer of this period.
uint32_t cpu_rings_copy_bytes(const struct cpu_rings *rings, const struct sampling_plan *plan,
			      int64_t period_ns);
