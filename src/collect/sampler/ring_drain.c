#include "collect/sampler/ring_drain.h"

#include "base/cleanup.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/os/priority.h"

#include <inttypes.h>
#include <sys/epoll.h>

#define LEAST_DRAIN_PERIOD_NS (5 * NS_PER_MS)
#define BUSY_DRAIN_PERIOD_NS NS_PER_MS
#define RESCUED_DRAIN_PERIOD_NS (16 * NS_PER_MS)
enum { SAMPLE_BYTES_BESIDE_STACK = 1024, MANY_RINGS = 8, EVENTS_AT_ONCE = 64 };

// The crew grows while rounds take over half of the time, and shrinks below an eighth.
#define CREW_WINDOW_NS (200 * NS_PER_MS)
enum { GROWING_FRACTION = 2, SHRINKING_FRACTION = 8, MOST_CREW = 31 };

// One thread cannot be sure to come back this soon.
#define LEAST_SAFE_SPAN_NS (24 * NS_PER_MS)
#define RESCUE_LINGER_NS (10 * NS_PER_SECOND)
#define IDLE_AFTER_NS NS_PER_SECOND
#define LEAST_LOOKING_GAP_NS (NS_PER_MS / 2)
#define MOST_LOOKING_GAP_NS (10 * NS_PER_MS)
enum {
	RECORDS_PER_CLOCK_READING = 8,
	LEAST_RESCUERS = 2,
	// For each CPU. The collector's share is then 2 %, and each rescuer adds as much again.
	CROWDING_THREADS = 48,
	THREADS_PER_RESCUER = 12,
	ALL_BACKLOG_STEPS_BYTES = 16 << 20,
	LEAST_BACKLOG_STEP_BYTES = 2 << 20,
};

// A poll of each ring would cost every round time for each CPU. Returns -1 on a failure.
static int watch_rings(const struct cpu_rings *rings, enum ring_use use)
{
	scoped_fd int fd = epoll_create1(EPOLL_CLOEXEC);
	vec_for_each(ring, rings) {
		if (ring->use == use && epoll_ctl(fd, EPOLL_CTL_ADD, ring->ring.fd,
						  &(struct epoll_event){EPOLLIN | EPOLLET}))
			return -1;
	}
	return take_fd(&fd);
}

void ring_drain_init(struct ring_drain *d, struct cpu_rings *rings,
		     const struct perf_counters *counters, struct recorder *recorder,
		     struct record_taker taker)
{
	*d = (struct ring_drain){rings,
				 recorder,
				 taker,
				 {.counters = counters},
				 .crew.job_count = rings->count / RINGS_PER_CPU};
	own_cpus(&d->cpus);
	d->least_crowd = priority_raise() ? SIZE_MAX : d->cpus.count * CROWDING_THREADS;
	size_t step_bytes =
		MAX(ALL_BACKLOG_STEPS_BYTES / d->crew.job_count, (size_t)LEAST_BACKLOG_STEP_BYTES);
	vec_resize(&d->feeds, rings->count);
	for (size_t i = 0; i < rings->count; i++)
		ring_feed_init(&d->feeds.items[i], &rings->items[i], step_bytes);
	d->rescuers = (struct rescuers){d->feeds.items, d->feeds.count, &d->cpus};
	for (enum ring_use use = 0; use < RINGS_PER_CPU; use++)
		d->epoll_fds[use] = watch_rings(rings, use);
}

void ring_drain_deinit(struct ring_drain *d)
{
	if (!d->rings)
		return;
	d->recorder->tasks.errands = (struct errand_runner){0};
	rescuers_end(&d->rescuers);
	crew_deinit(&d->crew);
	vec_for_each(feed, &d->feeds)
		ring_feed_deinit(feed);
	rescuers_deinit(&d->rescuers);
	vec_deinit(&d->feeds);
	vec_deinit(&d->due);
	vec_deinit(&d->cpus);
	for (enum ring_use use = 0; use < RINGS_PER_CPU; use++)
		close_fd(&d->epoll_fds[use]);
	priority_restore();
}

// How long a busy CPU takes to fill its ring. Counters are meant to sample as often as the timer.
static int64_t ring_span_ns(const struct ring_drain *d)
{
	const struct perf_event_attr *timer = &d->layouts.timer;
	size_t bytes = timer->sample_stack_user + SAMPLE_BYTES_BESIDE_STACK;
	if (d->burst)
		bytes += (d->burst->sample_stack_user + SAMPLE_BYTES_BESIDE_STACK) *
			 timer->sample_period / d->burst->sample_period;
	vec_for_each(counter, &d->layouts.counters->list)
		bytes += counter->planned->period ? counter->attr.sample_stack_user : 0;
	return (int64_t)(cpu_rings_sample_bytes(d->rings) * timer->sample_period / bytes);
}

static size_t threads_per_cpu(const struct ring_drain *d)
{
	return d->recorder->tasks.threads.count / d->cpus.count;
}

static bool is_crowded(const struct ring_drain *d)
{
	return d->recorder->tasks.threads.count >= d->least_crowd;
}

static bool is_idle(const struct ring_drain *d)
{
	return !d->is_starting && d->traffic.seen_ns - d->traffic.active_ns >= IDLE_AFTER_NS;
}

// A crowd that wakes at once may leave the collector no turn in which to call them.
static bool needs_rescuers(const struct ring_drain *d)
{
	bool is_sampling = d->has_waited && !d->recorder->ledger.is_paused;
	if (is_crowded(d))
		return is_sampling || d->is_starting;
	bool was_late = d->late_ns && d->traffic.seen_ns - d->late_ns < RESCUE_LINGER_NS;
	return is_sampling && !is_idle(d) && (was_late || ring_span_ns(d) < LEAST_SAFE_SPAN_NS);
}

static void run_errand(void *rescuers, struct errand errand)
{
	rescuers_run(rescuers, errand);
}

static void steer_rescuers(struct ring_drain *d)
{
	bool is_needed = needs_rescuers(d);
	d->recorder->tasks.errands = (struct errand_runner){
		is_needed && is_crowded(d) ? run_errand : NULL, &d->rescuers};
	if (is_needed != d->is_rescued) {
		vec_for_each(feed, &d->feeds)
			ring_feed_use_backlog(feed, is_needed);
	}
	d->is_rescued = is_needed;
	size_t crowd = is_crowded(d) ? threads_per_cpu(d) : 0;
	unsigned count = (unsigned)(LEAST_RESCUERS + crowd / THREADS_PER_RESCUER);
	if (!is_needed) {
		rescuers_stand_by(&d->rescuers, crowd ? count : 0);
		return;
	}
	int64_t gap_ns =
		is_idle(d) ? MOST_LOOKING_GAP_NS : ring_span_ns(d) / (d->is_timer_alone ? 4 : 8);
	rescuers_call(&d->rescuers, &d->layouts,
		      (struct rescue_call){count,
					   CLAMP(gap_ns, LEAST_LOOKING_GAP_NS, MOST_LOOKING_GAP_NS),
					   crowd != 0});
}

void ring_drain_start(struct ring_drain *d, const struct perf_event_attr *timer)
{
	d->layouts.timer = *timer;
	d->is_starting = true;
	steer_rescuers(d);
}

// Until the first wait, it may not know of all the threads.
static void steer_priority(const struct ring_drain *d)
{
	if (d->has_waited)
		priority_fit(threads_per_cpu(d));
}

static void steer_crew(struct ring_drain *d, int64_t now_ns)
{
	int64_t window_ns = now_ns - d->window_start_ns;
	if (window_ns < CREW_WINDOW_NS)
		return;
	size_t size = d->crew.wanted, before = d->crew.members.count;
	// A member that is preempted would hold up each round.
	if (rescuers_see_starvation(&d->rescuers, now_ns))
		size = 0;
	else if (d->busy_ns > window_ns / GROWING_FRACTION)
		size = 2 * size + 1;
	else if (d->busy_ns < window_ns / SHRINKING_FRACTION)
		size /= 2;
	size_t most = MIN(d->cpus.count, d->crew.job_count) - 1;
	crew_resize(&d->crew, d->recorder->walker.arch, MIN(size, MIN(most, (size_t)MOST_CREW)));
	if (d->crew.members.count > before)
		tell(d->recorder->tasks.listener, MESSAGE_LOG, "unwinding on %zu threads",
		     d->crew.wanted + 1);
	d->window_start_ns = now_ns;
	d->busy_ns = 0;
}

// INT64_MAX if only the rings can tell.
static int64_t time_to_drain_ns(const struct ring_drain *d)
{
	const struct ring_traffic *traffic = &d->traffic;
	double due_part = (double)perf_ring_watermark(1024) / 1024;
	int64_t due_ns = (int64_t)((double)ring_span_ns(d) * due_part);
	if (d->is_timer_alone && d->is_rescued && d->rescuers.has_started && !is_idle(d))
		return MAX(due_ns, RESCUED_DRAIN_PERIOD_NS);
	if (d->is_timer_alone && due_ns >= LEAST_DRAIN_PERIOD_NS && !d->recorder->pace.is_idle)
		return due_ns;
	// Each ring would wake the collector at another moment, and so leave it no rest.
	if (traffic->busy_rings >= MANY_RINGS)
		return MIN((int64_t)((double)traffic->span_ns * due_part / traffic->most_filled),
			   BUSY_DRAIN_PERIOD_NS);
	return INT64_MAX;
}

// A ring wakes the collector just after a sample. On a shared CPU the target then resumes on a tick
// of the scheduler with a whole interval to go, which puts the samples in step with the wall clock.
// So where the clock can tell when to drain, it does.
int64_t ring_drain_prepare_wait(struct ring_drain *d, const struct perf_event_attr *timer,
				const struct perf_event_attr *burst, bool is_timer_alone,
				struct poll_set *set)
{
	d->layouts.timer = *timer;
	d->burst = burst;
	d->is_timer_alone = is_timer_alone;
	if (!d->has_waited) {
		d->window_start_ns = monotonic_ns();
		d->busy_ns = 0;
	}
	d->has_waited = true;
	d->is_starting = false;
	steer_priority(d);
	steer_rescuers(d);
	steer_crew(d, d->until_ns);
	int64_t wait_ns = time_to_drain_ns(d);
	d->is_polled[RING_TRACKING] = wait_ns > BUSY_DRAIN_PERIOD_NS;
	d->is_polled[RING_SAMPLES] = wait_ns == INT64_MAX;
	for (enum ring_use use = 0; use < RINGS_PER_CPU; use++) {
		if (d->is_polled[use] && d->epoll_fds[use] < 0)
			wait_ns = MIN(wait_ns, BUSY_DRAIN_PERIOD_NS);
		else if (d->is_polled[use])
			vec_push(set, (struct pollfd){d->epoll_fds[use], POLLIN});
	}
	d->wanted_ns = wait_ns == INT64_MAX ? 0 : monotonic_ns() + wait_ns;
	return wait_ns;
}

static void forget_wakeups(struct ring_drain *d)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	for (enum ring_use use = 0; use < RINGS_PER_CPU; use++) {
		while (d->is_polled[use] &&
		       epoll_wait(d->epoll_fds[use], events, EVENTS_AT_ONCE, 0) == EVENTS_AT_ONCE)
			continue;
		d->is_polled[use] = false;
	}
}

static void see_traffic(struct ring_drain *d, int64_t now_ns)
{
	struct ring_traffic *traffic = &d->traffic;
	*traffic = (struct ring_traffic){now_ns, now_ns - traffic->seen_ns, traffic->active_ns};
	vec_for_each(feed, &d->feeds) {
		const struct perf_ring *ring = &feed->ring->ring;
		uint64_t head = perf_ring_head(ring);
		if (head == feed->seen_head)
			continue;
		traffic->busy_rings++;
		traffic->active_ns = now_ns;
		traffic->most_filled = MAX(traffic->most_filled, (double)(head - feed->seen_head) /
									 (double)ring->data_bytes);
		feed->seen_head = head;
	}
	// While it is rescued, the collector does not try to come sooner than that.
	bool is_relaxed = d->is_rescued && d->is_timer_alone &&
			  traffic->span_ns < 2 * RESCUED_DRAIN_PERIOD_NS;
	if (traffic->most_filled > 0.5 && !is_relaxed)
		d->late_ns = now_ns;
}

static struct ring_feed *samples_of(struct ring_drain *d, size_t cpu_index)
{
	return &d->feeds.items[cpu_index * RINGS_PER_CPU + RING_SAMPLES];
}

static void walk_ring(void *drain, size_t cpu_index, struct walker *walker, struct walk *walk)
{
	struct ring_drain *d = drain;
	struct ring_feed *feed = samples_of(d, cpu_index);
	ring_feed_refresh(feed, &d->layouts);
	ring_feed_walk_early(feed, &d->layouts, d->until_ns, d->recorder, walker, walk);
}

// Moves the entry down from `at` to its place in the heap.
static void sift(struct ring_drain *d, size_t at, struct due_feed entry)
{
	struct due_feed *heap = d->due.items;
	for (size_t child; (child = 2 * at + 1) < d->due.count; at = child) {
		if (child + 1 < d->due.count)
			child += heap[child + 1].time_ns < heap[child].time_ns;
		if (heap[child].time_ns >= entry.time_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = entry;
}

// INT64_MAX if it has no record for this round.
static int64_t due_ns(struct ring_drain *d, struct ring_feed *feed)
{
	const struct ring_record *record = ring_feed_peek(feed, &d->layouts);
	return record && record->time_ns <= d->until_ns ? record->time_ns : INT64_MAX;
}

static void gather(struct ring_drain *d)
{
	if (d->crew.wanted)
		crew_run(&d->crew, &(struct crew_task){walk_ring, d}, &d->recorder->walker,
			 &d->recorder->walk);
	d->is_gathered = true;
	d->due.count = 0;
	vec_for_each(feed, &d->feeds) {
		bool has_samples = feed->ring->use == RING_SAMPLES;
		if (!has_samples || !d->crew.wanted)
			ring_feed_refresh(feed, &d->layouts);
		d->recorder->ledger.is_losing |= has_samples && feed->was_full;
		struct due_feed entry = {due_ns(d, feed), feed};
		if (entry.time_ns != INT64_MAX)
			vec_push(&d->due, entry);
	}
	for (size_t at = d->due.count / 2; at--;)
		sift(d, at, d->due.items[at]);
}

static void take_next(struct ring_drain *d)
{
	struct ring_feed *feed = d->due.items[0].feed;
	const struct ring_record *record = ring_feed_oldest(feed);
	d->taker.take(d->taker.context, record);
	d->recorder->thinned_samples += record->weight - 1;
	ring_feed_drop(feed);
	struct due_feed entry = {due_ns(d, feed), feed};
	sift(d, 0, entry.time_ns == INT64_MAX ? d->due.items[--d->due.count] : entry);
}

static bool merge_briefly(void *drain)
{
	struct ring_drain *d = drain;
	int64_t end_ns = monotonic_ns() + ERRAND_STEP_NS;
	if (!d->is_gathered)
		gather(d);
	for (size_t taken = 1; d->due.count; taken++) {
		take_next(d);
		if (taken % RECORDS_PER_CLOCK_READING == 0 && monotonic_ns() > end_ns)
			break;
	}
	return !d->due.count;
}

// It stops early if the target's threads multiply, which may hold this thread up for long.
static void merge(struct ring_drain *d)
{
	if (is_crowded(d)) {
		rescuers_run(&d->rescuers, (struct errand){merge_briefly, d});
		return;
	}
	const struct tasks *tasks = &d->recorder->tasks;
	size_t most = MIN(2 * tasks->threads.count + d->cpus.count, d->least_crowd);
	gather(d);
	while (d->due.count && tasks->threads.count < most)
		take_next(d);
}

// Whatever a record up to `now_ns` depends on was published before it, and so before the rings are
// refreshed here: stopping at that time is all the hold-back that the merge needs.
void ring_drain_round(struct ring_drain *d, const struct perf_event_attr *timer, int64_t now_ns)
{
	struct recorder *r = d->recorder;
	uint64_t thinned_before = r->thinned_samples;
	d->layouts.timer = *timer;
	d->until_ns = now_ns;
	forget_wakeups(d);
	see_traffic(d, now_ns);
	if (d->wanted_ns && is_crowded(d))
		rescuers_see_wait(&d->rescuers, now_ns - d->wanted_ns, now_ns);
	d->wanted_ns = 0;
	do {
		steer_priority(d);
		steer_rescuers(d);
		d->is_gathered = false;
		merge(d);
		vec_for_each(feed, &d->feeds)
			ring_feed_rest(feed);
	} while (d->due.count);
	if (r->thinned_samples != thinned_before)
		trace_write_info(r->trace, INFO_THINNED_SAMPLES, "%" PRIu64, r->thinned_samples);
	d->busy_ns += monotonic_ns() - now_ns;
}
