#include "analysis/waits/collect/run_queue.h"

#include "base/clock.h"
#include "base/macros.h"

#include <sys/syscall.h>
#include <unistd.h>

#define LEAST_PERIOD_NS NS_PER_MS
#define MOST_READING_NS (5 * NS_PER_MS)
enum { READING_FRACTION = 32 };

void run_queue_see(struct waits *w, struct live_thread *thread, enum run_state state)
{
	struct thread_waits *own = waits_of(thread);
	bool is_woken = own->off_cpu.state == RUN_BLOCKED && state != RUN_BLOCKED;
	// The first reading sets aside what the thread had waited before it was followed. One
	// during a migration needs another after it.
	bool is_due = is_woken || !own->read.turns || thread->account.cpu != own->off_cpu.cpu;
	if (w->limits.lacks_run_queue || own->wants_reading || !is_due)
		return;
	own->wants_reading = true;
	if (w->recorder->schedule.is_active)
		vec_push(&w->unread, thread->tid);
}

static void read_thread(struct trace_writer *trace, struct live_thread *thread)
{
	struct thread_waits *own = waits_of(thread);
	struct thread_clock now;
	int64_t begin_ns = monotonic_ns();
	own->wants_reading = false;
	// Totals that fall are of another thread, which has taken the number.
	if (!procfs_thread_clock(thread->process->account.pid, thread->tid, &now) ||
	    now.turns <= own->read.turns || now.delay_ns < own->read.delay_ns)
		return;
	struct trace_episode reading = {
		.time_ns = (uint64_t)begin_ns,
		.length_ns = (uint64_t)(monotonic_ns() - begin_ns),
		.type = EPISODE_QUEUE_READING,
		.thread = thread->account.id,
		.queued_ns = (uint64_t)(now.delay_ns - own->read.delay_ns),
		.turns = now.turns - own->read.turns,
	};
	trace_write(trace, &(struct trace_record){TRACE_EPISODE, .episode = reading});
	own->read = now;
}

// A kernel that keeps none has no file, or zeros.
static bool kernel_keeps_account(void)
{
	struct thread_clock own;
	return procfs_thread_clock(getpid(), (pid_t)syscall(SYS_gettid), &own) && own.turns;
}

static void read_until(struct waits *w, int64_t end_ns)
{
	if (!w->unread.count)
		return;
	if (!w->read_ns)
		w->limits.lacks_run_queue = !kernel_keeps_account();
	w->read_ns = monotonic_ns();
	size_t done = 0;
	do {
		struct live_thread *thread =
			tasks_thread(&w->recorder->tasks, w->unread.items[done++]);
		if (thread)
			read_thread(w->recorder->trace, thread);
	} while (done < w->unread.count && monotonic_ns() < end_ns);
	vec_drop_front(&w->unread, done);
}

void run_queue_read(struct waits *w, int64_t now_ns)
{
	int64_t passed_ns = now_ns - w->read_ns;
	if (passed_ns >= LEAST_PERIOD_NS)
		read_until(w, monotonic_ns() + MIN(passed_ns / READING_FRACTION, MOST_READING_NS));
}

void run_queue_resume(struct waits *w)
{
	w->unread.count = 0;
	vec_for_each(thread, &w->recorder->tasks.threads) {
		if (waits_of(*thread)->wants_reading)
			vec_push(&w->unread, (*thread)->tid);
	}
	run_queue_read_all(w);
}

void run_queue_read_all(struct waits *w)
{
	read_until(w, INT64_MAX);
}
