// The sampler for processes that have neither perf_event nor Kelvin's timer. It stops only threads
// that are running, walks their live stacks, and weighs each sample by the CPU time that the thread
// used since its last. A stop can cut a system call short, so it is used only on request.
#include "base/cleanup.h"
#include "base/info_keys.h"
#include "collect/os/targets.h"
#include "collect/perf/perf_access.h"
#include "collect/sampler/polling.h"
#include "collect/sampler/ptrace_stop.h"

#include <errno.h>
#include <fcntl.h>

#define LAST_STOP_WAIT_NS (200 * NS_PER_MS)
// No thread takes this long to return from a wait.
#define LONGEST_WAKING_NS (200 * NS_PER_US)

struct pending_stop {
	struct thread_stop stop; // first, so that the tracer's list leads back here
	struct thread_clock clock;
	uint32_t cpu;
};

struct ptrace_sampler {
	struct polling polling;
	struct tracer tracer;
};

// A thread that is caught entering or leaving a wait did not use its CPU time there. One that was
// only preempted in a long system call did.
static bool was_waiting(const struct pending_stop *pending, struct thread_clock clock)
{
	bool was_off_cpu = clock.turns != pending->clock.turns;
	return pending->stop.was_blocked ||
	       (pending->stop.in_system_call && was_off_cpu &&
		clock.cpu_ns - pending->clock.cpu_ns < LONGEST_WAKING_NS);
}

static void take_sample(void *sampler, const struct thread_stop *stop)
{
	struct ptrace_sampler *s = sampler;
	const struct pending_stop *pending = (const struct pending_stop *)stop;
	struct recorder *recorder = s->polling.sampler.recorder;
	struct live_thread *thread = tasks_thread(&recorder->tasks, stop->tid);
	if (!thread)
		return;
	struct thread_clock clock = thread_clock_read(thread);
	polling_count_time(&s->polling, thread, clock);
	if (was_waiting(pending, clock) || thread->account.unbooked_ns <= 0)
		return;
	struct raw_sample sample = {recorder->schedule.reported_ns, thread->account.unbooked_ns,
				    pending->cpu, .regs = stop->regs,
				    .stack = live_memory_view(&recorder->live, stop->tid)};
	polling_record(&s->polling, thread, &sample);
}

static bool is_held(const struct polling *polling, pid_t tid)
{
	return tracer_holds(&((const struct ptrace_sampler *)polling)->tracer, tid);
}

static void request_stop(struct polling *polling, struct live_thread *thread,
			 const struct task_status *status)
{
	struct pending_stop pending = {
		{thread->process->account.pid, thread->tid, status->parent == getpid()},
		thread_clock_read(thread),
		status->cpu,
	};
	tracer_request(&((struct ptrace_sampler *)polling)->tracer,
		       xmemdup(&pending, sizeof(pending)));
}

// A stop announces itself by SIGCHLD, which wakes the session.
static void drain(struct sampler *sampler, int64_t now_ns)
{
	struct ptrace_sampler *s = (struct ptrace_sampler *)sampler;
	sampler->recorder->schedule.reported_ns = now_ns;
	tracer_serve(&s->tracer, take_sample, s);
	polling_drain(sampler, now_ns);
}

static void close_sampler(struct sampler *sampler)
{
	struct ptrace_sampler *s = (struct ptrace_sampler *)sampler;
	for (int64_t end_ns = monotonic_ns() + LAST_STOP_WAIT_NS;
	     s->tracer.stops.count && monotonic_ns() < end_ns; sleep_ns(100 * NS_PER_US))
		tracer_serve(&s->tracer, take_sample, s);
	tracer_deinit(&s->tracer);
	proc_watch_deinit(&s->polling.watch);
	free(s);
}

// Opening its memory asks for the same permission as tracing it, and disturbs nothing.
static int try_access(pid_t pid)
{
	scoped_free char *path = xasprintf("/proc/%d/mem", pid);
	scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno == EACCES ? EPERM : 0;
	return procfs_is_traced(pid) ? EPERM : 0;
}

static struct error *attach(struct ptrace_sampler *s)
{
	const struct sampling_plan *plan = s->polling.sampler.plan;
	scoped(refusals) struct refusals refusals = {0};
	scoped_vec struct pids pids = {0};
	targets_expand(&plan->roots, plan->follow_children, &pids);
	vec_for_each(pid, &pids) {
		int errnum = try_access(*pid);
		if (errnum)
			refusals_add(&refusals, *pid, ptrace_explain_refusal(*pid, errnum));
		else
			proc_watch_add(&s->polling.watch, *pid, false);
	}
	return refusals_conclude(&refusals, s->polling.sampler.recorder->tasks.processes.count,
				 plan->listener);
}

static void describe(struct trace_writer *trace)
{
	scoped_error struct error *no_perf = perf_check_sampling();
	trace_write_info(trace, INFO_COLLECTOR_TYPE, "ptrace");
	trace_write_info(
		trace, INFO_COLLECTOR_LIMITS,
		"This sampler sees neither kernel stacks (that time goes to the calling "
		"function) nor threads that last only a few milliseconds. For the perf_event "
		"sampler: %s.",
		no_perf ? no_perf->hint : "leave out -knob sampler=ptrace");
}

struct error *ptrace_sampler_open(const struct sampling_plan *plan, struct recorder *recorder,
				  struct sampler **sampler)
{
	static const struct sampler_methods methods = {polling_set_sampling, polling_prepare_wait,
						       drain, close_sampler, polling_meet};
	TRY(ptrace_check());
	struct ptrace_sampler *s = xcalloc(1, sizeof(*s));
	s->polling = (struct polling){
		{&methods, plan, recorder}, request_stop, is_held, plan->interval_ns};
	polling_init(&s->polling, plan->interval_ns);
	struct error *err = plan->is_launch ? NULL : attach(s);
	if (err) {
		close_sampler(&s->polling.sampler);
		return err;
	}
	proc_watch_begin(&s->polling.watch);
	describe(recorder->trace);
	*sampler = &s->polling.sampler;
	return NULL;
}
