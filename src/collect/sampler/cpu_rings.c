#include "collect/sampler/cpu_rings.h"

#include "base/macros.h"
#include "collect/os/container.h"
#include "collect/os/lock_allowance.h"
#include "collect/perf/perf_access.h"

#include <errno.h>
#include <unistd.h>

// A ring should last this long without being drained.
#define RING_SPAN_NS (60 * NS_PER_MS)
// But it is better drained this often than given less than whole copies.
#define LEAST_RING_SPAN_NS (7 * NS_PER_MS)
// A timer that is faster than the default.
#define FAST_PERIOD_NS (750 * NS_PER_US)

enum {
	MOST_RING_BYTES = 8 << 20,
	MOST_SWITCH_RING_BYTES = 32 << 20,
	LEAST_RING_BYTES = 64 << 10,
	ALL_RINGS_BYTES = 128 << 20,
	// For each source. Rings go beyond their total for this, up to a part of the memory.
	WHOLE_COPIES_RING_BYTES = 512 << 10,
	MEMORY_FRACTION = 64,
	TRACKING_RING_FRACTION = 16,
	// A lost record of a switch spoils a wait's length.
	WAITS_TRACKING_RING_FRACTION = 2,
	LEAST_TRACKING_RING_BYTES = 32 << 10,
	// What an ordinary user may lock leaves little beside a ring of 512 KiB on each CPU.
	SQUEEZED_TRACKING_RING_BYTES = 16 << 10,
	MOST_TRACKING_RING_BYTES = 2 << 20,
	LEAST_COPY_BYTES = 4 << 10,
	MOST_COPY_BYTES = 63 << 10,
	MOST_BUSY_SOURCES = 8,
};

static void unmap_rings(struct cpu_rings *rings)
{
	vec_for_each(ring, rings)
		perf_ring_deinit(&ring->ring);
	rings->count = 0;
}

// A ring belongs to an event on the collector itself, and so outlasts every target.
static int map_ring(struct cpu_rings *rings, int cpu, enum ring_use use, size_t bytes,
		    struct target_filter *filter)
{
	if (filter) {
		vec_push(rings, (struct cpu_ring){.cpu = cpu, .use = use});
		return target_filter_map_ring(filter, cpu, bytes, &vec_last(rings).ring);
	}
	struct perf_event_attr attr = perf_attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	attr.watermark = 1;
	attr.wakeup_watermark = (uint32_t)perf_ring_watermark(bytes);
	int fd = perf_open(&attr, 0, cpu);
	if (fd < 0)
		return errno;
	vec_push(rings, (struct cpu_ring){.cpu = cpu, .use = use});
	return perf_ring_map(&vec_last(rings).ring, fd, bytes);
}

static size_t tracking_ring_bytes(size_t bytes, bool needs_switches)
{
	return CLAMP(
		bytes / (needs_switches ? WAITS_TRACKING_RING_FRACTION : TRACKING_RING_FRACTION),
		(size_t)MAX(LEAST_TRACKING_RING_BYTES, getpagesize()),
		(size_t)MOST_TRACKING_RING_BYTES);
}

// For one CPU. Each ring has a page for its header.
static size_t locked_bytes(size_t bytes, bool needs_switches)
{
	return bytes + tracking_ring_bytes(bytes, needs_switches) + 2 * (size_t)getpagesize();
}

static int map_rings(struct cpu_rings *rings, const struct ring_request *request, size_t bytes,
		     size_t tracking_bytes)
{
	vec_for_each(cpu, request->cpus) {
		int errnum = map_ring(rings, *cpu, RING_TRACKING, tracking_bytes, request->filter);
		if (errnum || (errnum = map_ring(rings, *cpu, RING_SAMPLES, bytes, NULL)))
			return errnum;
	}
	return 0;
}

// Without waits, the other ring has little to carry, and gives way before the copies must shrink.
static int map_squeezing(struct cpu_rings *rings, const struct ring_request *request, size_t bytes)
{
	const struct sampling_plan *plan = request->plan;
	size_t tracking_bytes = tracking_ring_bytes(bytes, plan->needs_switches);
	size_t least_bytes =
		bytes == WHOLE_COPIES_RING_BYTES && !plan->needs_switches && plan->local_ranks < 2
			? (size_t)MAX(SQUEEZED_TRACKING_RING_BYTES, getpagesize())
			: tracking_bytes;
	int errnum;
	for (; (errnum = map_rings(rings, request, bytes, tracking_bytes)) == EPERM &&
	       tracking_bytes > least_bytes;
	     tracking_bytes /= 2)
		unmap_rings(rings);
	return errnum;
}

// The periods of the CPU's events are meant to give about as many samples as the timer.
static int64_t busy_sources(const struct sampling_plan *plan)
{
	int64_t sources = 1;
	vec_for_each(event, &plan->events)
		sources += event->period && event->run == plan->run && sources < MOST_BUSY_SOURCES;
	return sources;
}

static size_t wanted_bytes(const struct ring_request *request)
{
	size_t count = request->cpus->count * MAX(request->plan->local_ranks, 1);
	size_t spare_bytes =
		(size_t)sysconf(_SC_PHYS_PAGES) / MEMORY_FRACTION * (size_t)getpagesize();
	size_t whole_bytes = WHOLE_COPIES_RING_BYTES * (size_t)busy_sources(request->plan);
	size_t bytes = request->samples_switches ? MOST_SWITCH_RING_BYTES : MOST_RING_BYTES;
	while (bytes > WHOLE_COPIES_RING_BYTES && bytes * count > ALL_RINGS_BYTES &&
	       (bytes / 2 >= whole_bytes || bytes * count > spare_bytes ||
		request->plan->local_ranks > 1))
		bytes /= 2;
	return bytes;
}

// The kernel's limits on a call chain cannot change while an event has one.
static size_t most_field_bytes(void)
{
	enum { BESIDE_CHAIN_BYTES = 1024 };
	long entries = kernel_setting("perf_event_max_stack", UINT16_MAX) +
		       kernel_setting("perf_event_max_contexts_per_stack", UINT16_MAX);
	return BESIDE_CHAIN_BYTES + (size_t)entries * sizeof(uint64_t);
}

// The kernel does not say how much more may be locked, so the rings halve until it accepts them.
struct error *cpu_rings_map(struct cpu_rings *rings, const struct ring_request *request)
{
	uint32_t local_ranks = request->plan->local_ranks;
	bool needs_switches = request->plan->needs_switches;
	size_t bytes = wanted_bytes(request), cpus = request->cpus->count;
	uint64_t share = lock_allowance_share(local_ranks);
	while (bytes > LEAST_RING_BYTES && locked_bytes(bytes, needs_switches) * cpus > share)
		bytes /= 2;
	for (int errnum; (errnum = map_squeezing(rings, request, bytes)); bytes /= 2) {
		unmap_rings(rings);
		if (errnum != EPERM && errnum != ENOMEM)
			return error_with_hint(
				error_from_errno(errnum, "cannot make sample buffers"),
				"run 'kelvin -self-check'");
		if (bytes == LEAST_RING_BYTES)
			return error_with_hint(
				error_new("cannot lock even %zu KiB a CPU for samples",
					  bytes >> 10),
				"raise 'ulimit -l', or end this user's other collections%s",
				if_contained(LOCKING_CURE));
	}
	size_t field_bytes = most_field_bytes();
	vec_for_each(ring, rings)
		ring->ring.most_field_bytes = ring->use == RING_SAMPLES ? field_bytes : 0;
	return NULL;
}

void cpu_rings_deinit(struct cpu_rings *rings)
{
	unmap_rings(rings);
	vec_deinit(rings);
}

size_t cpu_rings_sample_bytes(const struct cpu_rings *rings)
{
	return rings->items[RING_SAMPLES].ring.data_bytes;
}

// A sample takes its whole copy in the ring, however shallow the stack.
uint32_t cpu_rings_copy_bytes(const struct cpu_rings *rings, const struct sampling_plan *plan,
			      int64_t period_ns)
{
	size_t ring_bytes = cpu_rings_sample_bytes(rings);
	// Whole copies by a fast timer would cost the target too much, and so would frequent
	// wake-ups of each of a job's collectors.
	int64_t span_ns = period_ns < FAST_PERIOD_NS || plan->local_ranks > 1 ? RING_SPAN_NS
									      : LEAST_RING_SPAN_NS;
	int64_t fitting = (int64_t)ring_bytes * period_ns / span_ns / busy_sources(plan);
	int64_t bytes = plan->stack_bytes ? MIN(plan->stack_bytes, (uint32_t)MOST_COPY_BYTES)
					  : CLAMP(fitting, LEAST_COPY_BYTES, MOST_COPY_BYTES);
	return (uint32_t)(MIN(bytes, (int64_t)ring_bytes / 4) + 7) / 8 * 8;
}
