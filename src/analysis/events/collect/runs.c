#include "analysis/events/collect/runs.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "collect/perf/event_probe.h"
#include "collect/perf/perf_access.h"

#include <sched.h>
#include <sys/ioctl.h>

#define TRIAL_NS (200 * NS_PER_US)

// The kernel refuses a group that could never have counters, but not one that lacks the counter of
// the NMI watchdog: that one just never runs.
static bool fit_together(const struct event_plan *plan, size_t count, uint32_t run)
{
	scoped_vec VEC(int) fds = {0};
	bool fits = true;
	for (size_t i = 0; fits && i < count; i++) {
		const struct planned_event *event = &plan->items[i];
		if (!event->uses_counter || event->run != run)
			continue;
		struct perf_event_attr attr = perf_attr_of(0, 0);
		attr.disabled = !fds.count;
		attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
		scoped_fd int alone = event_open(event, attr, 0, sched_getcpu(), -1);
		if (alone < 0)
			continue;
		close_fd(&alone);
		vec_push(&fds,
			 event_open(event, attr, 0, sched_getcpu(), fds.count ? fds.items[0] : -1));
		fits = vec_last(&fds) >= 0;
	}
	if (fits && fds.count > 1) {
		uint64_t reading[3] = {0}; // the count, and the times enabled and running
		ioctl(fds.items[0], PERF_EVENT_IOC_ENABLE, 0);
		for (int64_t end_ns = monotonic_ns() + TRIAL_NS; monotonic_ns() < end_ns;)
			continue;
		fits = read(fds.items[0], reading, sizeof(reading)) > 0 && reading[2];
	}
	vec_for_each(fd, &fds)
		close_fd(fd);
	return fits;
}

uint32_t divide_into_runs(struct event_plan *plan)
{
	// A group counts on one CPU, and runs only while this thread is there.
	cpu_set_t allowed, one;
	CPU_ZERO(&one);
	CPU_SET((size_t)sched_getcpu(), &one);
	bool is_pinned = !sched_getaffinity(0, sizeof(allowed), &allowed) &&
			 !sched_setaffinity(0, sizeof(one), &one);
	uint32_t runs = 1;
	for (size_t i = 0; i < plan->count; i++) {
		struct planned_event *event = &plan->items[i];
		while (event->uses_counter && event->run < runs &&
		       !fit_together(plan, i + 1, event->run))
			event->run++;
		runs = MAX(runs, event->run + 1);
	}
	if (is_pinned)
		sched_setaffinity(0, sizeof(allowed), &allowed);
	return runs;
}
