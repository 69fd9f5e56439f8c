// Says in the trace what was not visible of the waits, and the cure.
#include "analysis/waits/collect/waits.h"
#include "analysis/waits/info_keys.h"
#include "base/cleanup.h"
#include "collect/os/container.h"
#include "collect/perf/perf_access.h"

#include <inttypes.h>

static void add_container_cure(struct buffer *text, const char *capability)
{
	scoped_free char *cure = cure_by_holding(capability);
	if (is_contained())
		buffer_printf(text, " In a container, %s.", cure);
}

void waits_write_limits(void *state)
{
	struct waits *w = state;
	struct wait_limits *limits = &w->limits;
	scoped(buffer) struct buffer text = {0};
	if (limits->is_polled)
		buffer_printf(
			&text,
			" Wait times, wait counts, imbalance and utilization are estimated from a "
			"look at each thread in each interval; the perf_event "
			"sampler measures them.");
	if (!limits->is_polled && limits->lacks_switch_stacks) {
		buffer_printf(&text, " A wait that Kelvin's library did not see has a stack and an "
				     "object only if it lasted a few milliseconds; run as root to "
				     "have them for every wait.");
		add_container_cure(&text, perf_capability());
	}
	if (limits->lacks_peeks) {
		buffer_printf(&text, " Looking at blocked threads from outside was not permitted; "
				     "run as root, or start the program with Kelvin.");
		add_container_cure(&text, "SYS_PTRACE");
	}
	if (limits->lacks_run_queue)
		buffer_printf(&text,
			      " Wait Time includes the time that a woken thread waited for a "
			      "CPU; a kernel built with CONFIG_SCHED_INFO tells them apart.");
	if (limits->dropped_calls)
		buffer_printf(&text,
			      " %" PRIu64 " records of locks and regions came faster than Kelvin "
			      "read them, and are missing; leave it a CPU.",
			      limits->dropped_calls);
	if (w->objects.known.count >= MOST_SYNC_OBJECTS)
		buffer_printf(&text,
			      " Objects past the first %d are counted together by their type.",
			      MOST_SYNC_OBJECTS);
	if (limits->has_region_with_tasks)
		buffer_printf(&text,
			      " OpenMP regions that make tasks have no imbalance, since their "
			      "threads work at barriers; see their Spin Time and Wait Time.");
	if (strcmp(buffer_text(&text), limits->written ?: "") == 0)
		return;
	trace_write_info(w->recorder->trace, INFO_WAIT_LIMITS, "%s", buffer_text(&text) + 1);
	free(limits->written);
	limits->written = xstrdup(buffer_text(&text));
}
