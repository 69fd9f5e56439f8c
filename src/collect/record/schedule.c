#include "collect/record/schedule.h"

#include <assert.h>
#include <math.h>

#define JITTER_THREADS 0.04

void schedule_deinit(struct schedule *s)
{
	vec_deinit(&s->ns_by_runnable);
}

static void add_time(struct schedule *s, uint32_t threads, int64_t length_ns)
{
	if (threads >= s->ns_by_runnable.count)
		vec_resize(&s->ns_by_runnable, threads + 1);
	s->ns_by_runnable.items[threads] += length_ns;
	double thread_ns = (double)length_ns * threads;
	s->recent_thread_ns += thread_ns;
	s->recent_weighted_ns += thread_ns * threads;
	s->counted_until_ns += length_ns;
}

static void count_time(struct schedule *s, int64_t time_ns)
{
	if (s->is_active && !s->is_estimated && time_ns > s->counted_until_ns)
		add_time(s, s->runnable, time_ns - s->counted_until_ns);
}

void schedule_begin_estimates(struct schedule *s, int64_t time_ns)
{
	count_time(s, time_ns);
	s->is_estimated = true;
}

// The time is divided between the two nearest counts, which keeps the average. What is nearly whole
// is off only by the jitter of the timers.
void schedule_add_estimate(struct schedule *s, double threads, int64_t until_ns)
{
	if (fabs(threads - round(threads)) < JITTER_THREADS)
		threads = round(threads);
	int64_t length_ns = until_ns - s->counted_until_ns;
	uint32_t fewer = (uint32_t)threads;
	int64_t more_ns = (int64_t)((threads - fewer) * (double)length_ns);
	add_time(s, fewer, length_ns - more_ns);
	add_time(s, fewer + 1, more_ns);
}

// A moment with n threads holds n times the CPU time, so it weighs n times as much.
uint32_t schedule_recent_runnable(const struct schedule *s)
{
	return s->recent_thread_ns >= 1
		       ? (uint32_t)lround(s->recent_weighted_ns / s->recent_thread_ns)
		       : 1;
}

void schedule_close_window(struct schedule *s, int64_t now_ns)
{
	count_time(s, now_ns);
	for (uint32_t threads = 0; threads < s->ns_by_runnable.count; threads++) {
		struct trace_concurrency part = {(uint64_t)s->window_start_ns,
						 (uint64_t)s->counted_until_ns, threads,
						 (uint64_t)s->ns_by_runnable.items[threads]};
		if (part.length_ns)
			sink_write(s->sink,
				   &(struct trace_record){TRACE_CONCURRENCY, .concurrency = part});
	}
	s->ns_by_runnable.count = 0;
	s->recent_thread_ns /= 2;
	s->recent_weighted_ns /= 2;
	s->window_start_ns = s->counted_until_ns;
}

void schedule_set_active(struct schedule *s, bool is_active, int64_t now_ns)
{
	s->is_active = is_active;
	s->active_since_ns = s->window_start_ns = s->counted_until_ns = now_ns;
}

void schedule_change(struct schedule *s, enum run_state from, enum run_state to, int64_t time_ns)
{
	assert(from == RUN_BLOCKED || s->runnable > 0);
	count_time(s, time_ns);
	s->runnable += (uint32_t)((to != RUN_BLOCKED) - (from != RUN_BLOCKED));
}
