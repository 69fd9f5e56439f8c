#include "analysis/waits/collect/run_queue.h"

#include "base/clock.h"
#include "base/macros.h"

#include <unistd.h>

#define LEAST_PERIOD_NS NS_PER_MS
#define MOST_READING_NS (5 * NS_PER_MS)
enum { READING_FRACTION = 32 };

struct queue_totals {
	int64_t delay_ns;
	uint64_t turns;
};

void run_queue_deinit(struct run_queue *queue)
{
	vec_deinit(&queue->wanted);
}

void run_queue_see_switch(struct run_queue *queue, struct live_thread *thread, enum run_state state)
{
	struct thread_schedule *schedule = &thread->account.schedule;
	bool is_woken = schedule->state == RUN_BLOCKED && state != RUN_BLOCKED;
	// The first reading sets aside what the thread had waited before it was followed. One
	// during a migration needs another after it.
	bool is_due = is_woken || !schedule->turns || schedule->cpu != schedule->left_cpu;
	if (queue->is_missing || schedule->wants_reading || !is_due)
		return;
	schedule->wants_reading = true;
	vec_push(&queue->wanted, thread->tid);
}

// The file has the time running, the time waiting for a CPU and the turns on one. A kernel that
// keeps no account has no file, or zeros.
static bool read_totals(pid_t pid, pid_t tid, struct queue_totals *totals)
{
	char text[96], *next;
	if (!procfs_read(pid, tid, "schedstat", text, sizeof(text)))
		return false;
	totals->delay_ns = strtoll(strchrnul(text, ' '), &next, 10);
	totals->turns = strtoull(next, NULL, 10);
	return totals->turns;
}

static void read_thread(struct trace_writer *trace, struct live_thread *thread)
{
	struct thread_schedule *schedule = &thread->account.schedule;
	struct queue_totals totals;
	int64_t begin_ns = monotonic_ns();
	schedule->wants_reading = false;
	// Totals that fall are of another thread, which has taken the number.
	if (!read_totals(thread->process->account.pid, thread->tid, &totals) ||
	    totals.turns <= schedule->turns || totals.delay_ns < schedule->delay_ns)
		return;
	struct trace_episode reading = {
		.time_ns = (uint64_t)begin_ns,
		.length_ns = (uint64_t)(monotonic_ns() - begin_ns),
		.type = EPISODE_QUEUE_READING,
		.thread = schedule->id,
		.queued_ns = (uint64_t)(totals.delay_ns - schedule->delay_ns),
		.turns = totals.turns - schedule->turns,
	};
	trace_write(trace, &(struct trace_record){TRACE_EPISODE, .episode = reading});
	schedule->delay_ns = totals.delay_ns;
	schedule->turns = totals.turns;
}

static void read_until(struct run_queue *queue, const struct tasks *tasks, int64_t end_ns)
{
	struct pids *wanted = &queue->wanted;
	if (!wanted->count)
		return;
	if (!queue->read_ns)
		queue->is_missing = !read_totals(getpid(), gettid(), &(struct queue_totals){0});
	queue->read_ns = monotonic_ns();
	size_t done = 0;
	do {
		struct live_thread *thread = tasks_thread(tasks, wanted->items[done++]);
		if (thread)
			read_thread(tasks->trace, thread);
	} while (done < wanted->count && monotonic_ns() < end_ns);
	wanted->count -= done;
	memmove(wanted->items, wanted->items + done, wanted->count * sizeof(pid_t));
}

void run_queue_read(struct run_queue *queue, const struct tasks *tasks, int64_t now_ns)
{
	int64_t passed_ns = now_ns - queue->read_ns;
	if (passed_ns >= LEAST_PERIOD_NS)
		read_until(queue, tasks,
			   monotonic_ns() + MIN(passed_ns / READING_FRACTION, MOST_READING_NS));
}

void run_queue_read_all(struct run_queue *queue, const struct tasks *tasks)
{
	read_until(queue, tasks, INT64_MAX);
}
