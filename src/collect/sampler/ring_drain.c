#include "collect/sampler/ring_drain.h"

#include "base/macros.h"

#define LEAST_DRAIN_PERIOD_NS (5 * NS_PER_MS)
enum { SAMPLE_BYTES_BESIDE_STACK = 1024 };

void ring_drain_init(struct ring_drain *d, struct cpu_rings *rings, struct recorder *recorder,
		     struct record_taker taker)
{
	*d = (struct ring_drain){rings, recorder, taker};
	vec_for_each(ring, rings)
		vec_push(&d->oldest, (struct ring_record){.ring = ring});
}

void ring_drain_deinit(struct ring_drain *d)
{
	vec_deinit(&d->oldest);
	vec_deinit(&d->heads);
}

static int64_t time_to_watermark_ns(const struct ring_drain *d, const struct perf_event_attr *timer)
{
	size_t samples = perf_ring_watermark(cpu_rings_sample_bytes(d->rings)) /
			 (timer->sample_stack_user + SAMPLE_BYTES_BESIDE_STACK);
	return (int64_t)(samples * timer->sample_period);
}

// A ring wakes the collector just after a sample. On a shared CPU the target then resumes on a tick
// of the scheduler with a whole interval to go, which puts the samples in step with the wall clock.
// So where the clock can tell when to drain, it does.
int64_t ring_drain_prepare_wait(struct ring_drain *d, const struct perf_event_attr *timer,
				bool is_timer_alone, struct poll_set *set)
{
	int64_t wait_ns = time_to_watermark_ns(d, timer);
	bool drains_by_clock =
		is_timer_alone && wait_ns >= LEAST_DRAIN_PERIOD_NS && !d->recorder->pace.is_idle;
	vec_for_each(ring, d->rings) {
		if (ring->use != RING_SAMPLES || !drains_by_clock)
			vec_push(set, (struct pollfd){ring->ring.fd, POLLIN});
	}
	return drains_by_clock ? wait_ns : INT64_MAX;
}

static void queue_head(struct ring_drain *d, struct ring_record *head,
		       const struct perf_event_attr *timer, int64_t until_ns)
{
	if (!ring_record_peek(head, timer) || head->time_ns > until_ns)
		return;
	size_t at = vec_push(&d->heads, head);
	for (; at && d->heads.items[at - 1]->time_ns < head->time_ns; at--)
		d->heads.items[at] = d->heads.items[at - 1];
	d->heads.items[at] = head;
}

// Whatever a record up to `now_ns` depends on was published before it, and so before the rings are
// refreshed here: stopping at that time is all the hold-back that the merge needs.
void ring_drain_round(struct ring_drain *d, const struct perf_event_attr *timer, int64_t now_ns)
{
	bool overflowed = false;
	vec_for_each(head, &d->oldest) {
		struct cpu_ring *ring = head->ring;
		size_t room = perf_ring_refresh(&ring->ring);
		overflowed |= ring->use == RING_SAMPLES && room < timer->sample_stack_user + 4096;
		queue_head(d, head, timer, now_ns);
	}
	d->recorder->ledger.is_losing |= overflowed;
	while (d->heads.count) {
		struct ring_record *head = d->heads.items[--d->heads.count];
		d->taker.take(d->taker.context, head);
		perf_ring_consume(&head->ring->ring, head->raw.body.size);
		queue_head(d, head, timer, now_ns);
	}
}
