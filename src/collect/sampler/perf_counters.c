#include "collect/sampler/perf_counters.h"

#include "base/cleanup.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/perf/event_probe.h"
#include "collect/perf/perf_access.h"

#include <assert.h>
#include <errno.h>
#include <sys/ioctl.h>

#define READING_PERIOD_NS NS_PER_SECOND

enum {
	// Reading thousands of descriptors may take no more than this fraction of the time.
	READING_FRACTION = 100,
	// Faults and tracepoints come in bursts that no ring could hold with large copies.
	BURST_COPY_BYTES = 8 << 10,
	// Each thread ends with less than a period on each CPU, which is not worth a row.
	LEAST_GAP_PERCENT = 1,
};

// What read() gives, with the read_format of attr_like_timer().
struct counter_reading {
	uint64_t count, enabled_ns, running_ns, lost;
};

static void write_event(struct trace_writer *trace, const struct event_counter *counter,
			struct counter_reading reading, bool has_count)
{
	const struct perf_event_attr *attr = &counter->attr;
	struct trace_event event = {
		counter->id,
		counter->planned->name,
		counter->planned->period,
		attr->precise_ip,
		(has_count ? EVENT_HAS_COUNT : 0) | (attr->exclude_kernel ? EVENT_USER_ONLY : 0) |
			(attr->exclude_user ? EVENT_KERNEL_ONLY : 0) |
			(counter->is_everywhere ? 0 : EVENT_SOME_CORES),
		reading.count,
		reading.enabled_ns,
		reading.running_ns,
	};
	trace_write(trace, &(struct trace_record){TRACE_EVENT, .event = event});
}

static struct perf_event_attr attr_like_timer(const struct sampling_plan *plan,
					      const struct perf_event_attr *timer,
					      const struct planned_event *event)
{
	struct perf_event_attr attr = *timer;
	attr.sample_period = event->period;
	// With the period in each sample, the kernel would sample every software event.
	attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	attr.read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.exclude_idle = 0;
	if (!event->uses_counter && !plan->stack_bytes)
		attr.sample_stack_user = MIN(attr.sample_stack_user, (uint32_t)BURST_COPY_BYTES);
	return attr;
}

static void describe_limits(const struct sampling_plan *plan, struct trace_writer *trace,
			    const char *refused, bool counts_children)
{
	scoped(buffer) struct buffer limits = {0};
	if (*refused) {
		tell(plan->listener, MESSAGE_WARNING,
		     "going on without these events, which the kernel refused: %s", refused);
		buffer_printf(&limits, " The kernel refused these events: %s.", refused);
	}
	if (counts_children) {
		tell(plan->listener, MESSAGE_WARNING,
		     "the events' totals will include child processes, though the rows will not; "
		     "leaving them out takes Linux 5.13");
		buffer_printf(&limits, " The totals include child processes, which a kernel before "
				       "5.13 cannot leave out. The rows do not.");
	}
	if (limits.size)
		trace_write_info(trace, INFO_EVENT_LIMITS, "%s", buffer_text(&limits) + 1);
}

struct error *perf_counters_init(struct perf_counters *c, const struct sampling_plan *plan,
				 const struct perf_events *events, struct recorder *recorder)
{
	*c = (struct perf_counters){recorder};
	const struct perf_event_attr *timer = &events->attrs[ROLE_STEADY];
	c->clock_attr = attr_like_timer(plan, timer, &(struct planned_event){0});
	c->clock_attr.config = PERF_COUNT_SW_DUMMY;
	scoped(buffer) struct buffer missing = {0};
	for (uint32_t i = 0; i < plan->events.count; i++) {
		const struct planned_event *event = &plan->events.items[i];
		struct event_counter counter = {i + 1, event, attr_like_timer(plan, timer, event)};
		struct error *err = event_probe(event, &counter.attr, &counter.is_everywhere);
		if (err && !event->is_optional)
			return err;
		// The summary says already that the kernel is not seen.
		if (err && !(event->needs_kernel && timer->exclude_kernel))
			buffer_printf(&missing, "%s%s", missing.size ? ", " : "", event->name);
		if (!err && event->run == plan->run)
			vec_push(&c->list, counter);
		// One of a later run has had no counter until then.
		if (!err && event->run >= plan->run)
			write_event(recorder->trace, &counter,
				    (struct counter_reading){.enabled_ns = event->run > plan->run},
				    !event->period);
		error_free(err);
	}
	if (!plan->run)
		describe_limits(plan, recorder->trace, buffer_text(&missing),
				c->list.count && timer->inherit && !timer->inherit_thread &&
					!plan->follow_children);
	return NULL;
}

void perf_counters_deinit(struct perf_counters *c)
{
	vec_for_each(fd, &c->fds)
		close_fd(fd);
	vec_deinit(&c->fds);
	vec_deinit(&c->list);
	map_deinit(&c->counter_by_kernel_id);
}

// Returns 0 or an errno value.
static int open_counter(struct perf_counters *c, uint32_t index, pid_t tid,
			const struct cpu_ring *ring, int *fd)
{
	const struct event_counter *counter = &c->list.items[index];
	*fd = event_open(counter->planned, counter->attr, tid, ring->cpu, -1);
	if (*fd < 0)
		return event_is_absent(errno) ? 0 : errno;
	uint64_t kernel_id;
	if (!counter->planned->period)
		return 0;
	if (ioctl(*fd, PERF_EVENT_IOC_SET_OUTPUT, ring->ring.fd) ||
	    ioctl(*fd, PERF_EVENT_IOC_ID, &kernel_id))
		return errno;
	map_put(&c->counter_by_kernel_id, kernel_id, index);
	return 0;
}

int perf_counters_add(struct perf_counters *c, const struct perf_events *events, pid_t tid)
{
	vec_for_each(ring, &events->rings) {
		if (ring->use != RING_SAMPLES || !c->list.count)
			continue;
		int fd = perf_open(&c->clock_attr, tid, ring->cpu), errnum = fd < 0 ? errno : 0;
		vec_push(&c->fds, fd);
		// The row is filled even after a failure: an attach goes on when a thread has
		// ended.
		for (uint32_t i = 0; i < c->list.count; i++) {
			fd = -1;
			errnum = errnum ?: open_counter(c, i, tid, ring, &fd);
			vec_push(&c->fds, fd);
		}
		if (errnum)
			return errnum;
	}
	return 0;
}

// The clock is on only while the counters are, so that its time never exceeds theirs for nothing.
void perf_counters_switch(const struct perf_counters *c, bool on)
{
	for (size_t i = 0; i < c->fds.count; i++) {
		int fd = c->fds.items[on ? c->fds.count - 1 - i : i];
		if (fd >= 0)
			ioctl(fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	}
}

struct event_counter *perf_counters_find(const struct perf_counters *c, uint64_t kernel_id)
{
	uint32_t index = map_get(&c->counter_by_kernel_id, kernel_id);
	return index == MAP_NONE ? NULL : &c->list.items[index];
}

static struct counter_reading read_one(int fd)
{
	struct counter_reading reading = {0};
	return read(fd, &reading, sizeof(reading)) > 0 ? reading : (struct counter_reading){0};
}

// An event's own time enabled grows while its thread runs on any CPU, so the clock stands in for
// it. On a hybrid CPU, cores that lack the event are then left out rather than scaled for.
static void read_all(const struct perf_counters *c, struct counter_reading *sums)
{
	assert(c->fds.count % (c->list.count + 1) == 0);
	for (size_t row = 0; row < c->fds.count; row += c->list.count + 1) {
		uint64_t clock_ns = read_one(c->fds.items[row]).running_ns;
		for (size_t i = 0; i < c->list.count; i++) {
			int fd = c->fds.items[row + 1 + i];
			if (fd < 0)
				continue;
			struct counter_reading reading = read_one(fd);
			sums[i].count += reading.count;
			sums[i].lost += reading.lost;
			sums[i].running_ns += reading.running_ns;
			sums[i].enabled_ns += c->list.items[i].planned->uses_counter
						      ? clock_ns
						      : reading.running_ns;
		}
	}
}

void perf_counters_tick(struct perf_counters *c, int64_t now_ns)
{
	if (!c->list.count || (now_ns < c->next_reading_ns && !c->recorder->wants_totals))
		return;
	c->recorder->wants_totals = false;
	scoped_free struct counter_reading *sums = xcalloc(c->list.count, sizeof(*sums));
	read_all(c, sums);
	for (size_t i = 0; i < c->list.count; i++)
		write_event(c->recorder->trace, &c->list.items[i], sums[i],
			    !c->list.items[i].planned->period);
	c->next_reading_ns =
		now_ns + MAX(READING_PERIOD_NS, (monotonic_ns() - now_ns) * READING_FRACTION);
}

// What was counted but is in no sample goes to a placeholder, so that the rows add up to the count.
static void book_gap(struct recorder *recorder, const struct event_counter *counter,
		     struct counter_reading reading, int64_t now_ns)
{
	uint64_t gap = reading.count - MIN(reading.count, counter->sampled);
	uint64_t least = MAX(reading.count / 100 * LEAST_GAP_PERCENT,
			     counter->planned->period * recorder->ledger.cpu_count);
	const struct tasks *tasks = &recorder->tasks;
	uint32_t thread = tasks->processes.count ? tasks->processes.items[0]->account.main_thread
						 : tasks->last_main_thread_id;
	if (!counter->planned->period || !thread || !gap || (gap < least && !reading.lost))
		return;
	// More than all threads can have left is of overflows for which the kernel wrote no sample.
	bool is_lost = reading.lost ||
		       gap / counter->planned->period >
			       (uint64_t)tasks->last_thread_id * recorder->ledger.cpu_count;
	struct trace_sample sample = {
		(uint64_t)now_ns - 1,
		gap,
		thread,
		is_lost ? STACK_LOST_NOT_SAMPLED : STACK_SHORT_NOT_SAMPLED,
		.kind = SAMPLE_NOT_SAMPLED,
		.event = counter->id,
	};
	trace_write(recorder->trace, &(struct trace_record){TRACE_SAMPLE, .sample = sample});
}

uint64_t perf_counters_finish(struct perf_counters *c, int64_t now_ns)
{
	scoped_free struct counter_reading *sums = xcalloc(c->list.count, sizeof(*sums));
	read_all(c, sums);
	uint64_t lost = 0;
	for (size_t i = 0; i < c->list.count; i++) {
		write_event(c->recorder->trace, &c->list.items[i], sums[i], true);
		book_gap(c->recorder, &c->list.items[i], sums[i], now_ns);
		lost += sums[i].lost;
	}
	return lost;
}
