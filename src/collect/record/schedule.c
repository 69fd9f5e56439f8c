#include "collect/record/schedule.h"

#include <assert.h>
#include <math.h>

void schedule_deinit(struct schedule *s)
{
	vec_deinit(&s->ns_by_runnable);
}

static void count_time(struct schedule *s, int64_t time_ns)
{
	if (!s->is_active || time_ns <= s->counted_until_ns)
		return;
	if (s->runnable >= s->ns_by_runnable.count)
		vec_resize(&s->ns_by_runnable, s->runnable + 1);
	s->ns_by_runnable.items[s->runnable] += time_ns - s->counted_until_ns;
	double thread_ns = (double)(time_ns - s->counted_until_ns) * s->runnable;
	s->recent_thread_ns += thread_ns;
	s->recent_weighted_ns += thread_ns * s->runnable;
	s->counted_until_ns = time_ns;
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
