#include "analysis/waits/collect/off_cpu.h"

#include "base/macros.h"

// Returns whether any of that time counts.
static bool write_episode(const struct schedule *s, struct trace_episode episode, int64_t begin_ns,
			  int64_t end_ns)
{
	begin_ns = MAX(begin_ns, s->active_since_ns);
	if (!s->is_active || begin_ns >= end_ns)
		return false;
	episode.time_ns = (uint64_t)begin_ns;
	episode.length_ns = (uint64_t)(end_ns - begin_ns);
	sink_write(s->sink, &(struct trace_record){TRACE_EPISODE, .episode = episode});
	return true;
}

void off_cpu_add_preemption(const struct schedule *s, struct off_cpu *thread, int64_t length_ns,
			    int64_t now_ns)
{
	struct trace_episode episode = {.type = EPISODE_PREEMPTED, .thread = thread->thread};
	if (write_episode(s, episode, now_ns - length_ns, now_ns))
		thread->queued_ns += MIN(length_ns, now_ns - s->active_since_ns);
}

// Looks at a thread that is short of CPU find it woken too late. What it is known to have been
// ready for beyond what they saw comes off the wait.
static int64_t take_lateness(struct off_cpu *thread, const struct sighting *now)
{
	int64_t unseen_ns = MIN(thread->queued_ns + now->ran_ns - thread->seemed_ready_ns,
				thread->queued_ns - thread->late_ns);
	int64_t late_ns = MAX(MIN(unseen_ns, now->time_ns - thread->since_ns - 1), 0);
	thread->seemed_ready_ns += late_ns;
	thread->late_ns += late_ns;
	return late_ns;
}

static void write_wait(const struct schedule *s, struct off_cpu *thread, uint32_t flags,
		       int64_t end_ns, int64_t late_ns)
{
	struct wait_place *place = &thread->place;
	// A peek that ended after the wait may have seen the thread somewhere else.
	if (thread->peeked_ns && thread->peeked_ns <= end_ns) {
		if (!place->stack || (thread->peeked.has_whole_stack && !place->has_whole_stack)) {
			place->stack = thread->peeked.stack;
			place->has_whole_stack = thread->peeked.has_whole_stack;
		}
		place->object = thread->peeked.object ?: place->object;
	}
	if (thread->since_ns > thread->asked_ns && thread->since_ns <= thread->answered_ns)
		place->object = thread->collector_object;
	struct trace_episode episode = {
		.type = EPISODE_BLOCKED,
		.flags = flags | (thread->continues ? EPISODE_CONTINUES : 0) |
			 (place->has_whole_stack ? EPISODE_HAS_WHOLE_STACK : 0),
		.thread = thread->thread,
		.stack = place->stack,
		.object = place->object,
	};
	thread->continues |= write_episode(s, episode, thread->since_ns, end_ns - late_ns);
}

static void write_piece(const struct schedule *s, struct off_cpu *thread, uint32_t flags,
			int64_t now_ns, int64_t late_ns)
{
	struct trace_episode preemption = {
		.type = EPISODE_PREEMPTED, .flags = flags, .thread = thread->thread};
	if (thread->state == RUN_BLOCKED)
		write_wait(s, thread, flags, now_ns, late_ns);
	else if (thread->state == RUN_PREEMPTED)
		write_episode(s, preemption, thread->since_ns, now_ns);
	else
		thread->seemed_ready_ns += MAX(now_ns - thread->since_ns, 0);
	thread->since_ns = MAX(thread->since_ns, now_ns);
}

void off_cpu_cut(const struct schedule *s, struct off_cpu *thread, int64_t now_ns)
{
	write_piece(s, thread, 0, now_ns, 0);
}

void off_cpu_see(const struct schedule *s, struct off_cpu *thread, const struct sighting *now)
{
	if (now->state == thread->state)
		return;
	uint32_t arrival = EPISODE_ENDS_RUNNING | (now->cpu != thread->cpu ? EPISODE_MIGRATED : 0);
	bool is_woken = thread->state == RUN_BLOCKED && now->state == RUN_RUNNING;
	int64_t late_ns = is_woken ? take_lateness(thread, now) : 0;
	write_piece(s, thread, now->state == RUN_RUNNING ? arrival : 0, now->time_ns, late_ns);
	thread->cpu = now->cpu;
	thread->state = now->state;
	thread->continues = false;
	thread->peeked_ns = 0;
	// A switch's sample, which gives the place, comes just before its record.
	if (now->state == RUN_BLOCKED)
		thread->blocks_ns[thread->block_count++ % REMEMBERED_BLOCKS] = now->time_ns;
	else
		thread->place = (struct wait_place){0};
}

bool off_cpu_may_have_blocked(const struct off_cpu *thread, int64_t begin_ns, int64_t end_ns)
{
	for (uint64_t age = 0; age < MIN(thread->block_count, (uint64_t)REMEMBERED_BLOCKS); age++) {
		int64_t time_ns =
			thread->blocks_ns[(thread->block_count - 1 - age) % REMEMBERED_BLOCKS];
		if (time_ns <= end_ns)
			return time_ns >= begin_ns;
	}
	return thread->block_count > REMEMBERED_BLOCKS;
}
