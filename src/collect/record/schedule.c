#include "collect/record/schedule.h"

#include "base/macros.h"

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
			trace_write(s->trace,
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

// Returns whether any of that time counts.
static bool write_episode(const struct schedule *s, struct trace_episode episode, int64_t begin_ns,
			  int64_t end_ns)
{
	begin_ns = MAX(begin_ns, s->active_since_ns);
	if (!s->records_waits || !s->is_active || begin_ns >= end_ns)
		return false;
	episode.time_ns = (uint64_t)begin_ns;
	episode.length_ns = (uint64_t)(end_ns - begin_ns);
	trace_write(s->trace, &(struct trace_record){TRACE_EPISODE, .episode = episode});
	return true;
}

void schedule_add_preemption(struct schedule *s, struct thread_schedule *thread, int64_t length_ns,
			     int64_t now_ns)
{
	struct trace_episode episode = {.type = EPISODE_PREEMPTED, .thread = thread->id};
	if (write_episode(s, episode, now_ns - length_ns, now_ns))
		thread->queued_ns += MIN(length_ns, now_ns - s->active_since_ns);
}

// Looks at a thread that is short of CPU find it woken too late. What it is known to have been
// ready for beyond what they saw comes off the wait.
static int64_t take_lateness(struct thread_schedule *thread, int64_t end_ns)
{
	int64_t unseen_ns = MIN(thread->queued_ns + thread->ran_ns - thread->seemed_ready_ns,
				thread->queued_ns - thread->late_ns);
	int64_t late_ns = MAX(MIN(unseen_ns, end_ns - thread->since_ns - 1), 0);
	thread->seemed_ready_ns += late_ns;
	thread->late_ns += late_ns;
	return late_ns;
}

static void write_wait(const struct schedule *s, struct thread_schedule *thread, uint32_t flags,
		       int64_t end_ns)
{
	struct wait_place *place = &thread->place;
	if (thread->peeked_ns && thread->peeked_ns <= end_ns) {
		if (!place->stack || (thread->peeked.has_whole_stack && !place->has_whole_stack)) {
			place->stack = thread->peeked.stack;
			place->has_whole_stack = thread->peeked.has_whole_stack;
		}
		place->object = thread->peeked.object ?: place->object;
	}
	if (thread->since_ns > thread->asked_ns && thread->since_ns <= thread->answered_ns)
		place->object = s->collector_object;
	struct trace_episode episode = {
		.type = EPISODE_BLOCKED,
		.flags = flags | (thread->continues ? EPISODE_CONTINUES : 0) |
			 (place->has_whole_stack ? EPISODE_HAS_WHOLE_STACK : 0),
		.thread = thread->id,
		.stack = place->stack,
		.object = place->object,
	};
	end_ns -= flags & EPISODE_ENDS_RUNNING ? take_lateness(thread, end_ns) : 0;
	thread->continues |= write_episode(s, episode, thread->since_ns, end_ns);
}

static void write_piece(struct schedule *s, struct thread_schedule *thread, uint32_t flags,
			int64_t now_ns)
{
	struct trace_episode preemption = {
		.type = EPISODE_PREEMPTED, .flags = flags, .thread = thread->id};
	if (thread->state == RUN_BLOCKED)
		write_wait(s, thread, flags, now_ns);
	else if (thread->state == RUN_PREEMPTED)
		write_episode(s, preemption, thread->since_ns, now_ns);
	else
		thread->seemed_ready_ns += MAX(now_ns - thread->since_ns, 0);
	thread->since_ns = MAX(thread->since_ns, now_ns);
}

void schedule_cut(struct schedule *s, struct thread_schedule *thread, int64_t now_ns)
{
	write_piece(s, thread, 0, now_ns);
}

void schedule_change(struct schedule *s, struct thread_schedule *thread, enum run_state state,
		     int64_t time_ns)
{
	if (state == thread->state)
		return;
	uint32_t arrival =
		EPISODE_ENDS_RUNNING | (thread->cpu != thread->left_cpu ? EPISODE_MIGRATED : 0);
	write_piece(s, thread, state == RUN_RUNNING ? arrival : 0, time_ns);
	thread->left_cpu = thread->cpu;
	count_time(s, time_ns);
	s->runnable += (uint32_t)((state != RUN_BLOCKED) - (thread->state != RUN_BLOCKED));
	thread->state = state;
	thread->continues = false;
	thread->peeked_ns = 0;
	// A switch's sample, which gives the place, comes just before its record.
	if (state == RUN_BLOCKED)
		thread->blocks_ns[thread->block_count++ % REMEMBERED_BLOCKS] = time_ns;
	else
		thread->place = (struct wait_place){0};
}

void schedule_end_thread(struct schedule *s, struct thread_schedule *thread, int64_t time_ns)
{
	schedule_cut(s, thread, time_ns);
	schedule_change(s, thread, RUN_BLOCKED, time_ns);
}

bool schedule_may_have_blocked(const struct thread_schedule *thread, int64_t begin_ns,
			       int64_t end_ns)
{
	for (uint64_t age = 0; age < MIN(thread->block_count, (uint64_t)REMEMBERED_BLOCKS); age++) {
		int64_t time_ns =
			thread->blocks_ns[(thread->block_count - 1 - age) % REMEMBERED_BLOCKS];
		if (time_ns <= end_ns)
			return time_ns >= begin_ns;
	}
	return thread->block_count > REMEMBERED_BLOCKS;
}
