#include "analysis/waits/collect/wait_peek.h"

#include "analysis/waits/collect/wait_stacks.h"
#include "base/cleanup.h"
#include "base/macros.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>

enum { CALL_ARGUMENTS = 6 };

// With SYNC_FILE, the first argument is a descriptor of any kind.
static const uint8_t type_by_call[] = {
	[SYS_futex] = SYNC_FUTEX,
	[SYS_nanosleep] = SYNC_SLEEP,
	[SYS_clock_nanosleep] = SYNC_SLEEP,
	[SYS_ppoll] = SYNC_POLL,
	[SYS_pselect6] = SYNC_POLL,
	[SYS_epoll_pwait] = SYNC_POLL,
	[SYS_epoll_pwait2] = SYNC_POLL,
	[SYS_wait4] = SYNC_CHILD,
	[SYS_waitid] = SYNC_CHILD,
	[SYS_rt_sigsuspend] = SYNC_SIGNAL,
	[SYS_rt_sigtimedwait] = SYNC_SIGNAL,
	[SYS_semop] = SYNC_SEMAPHORE,
	[SYS_semtimedop] = SYNC_SEMAPHORE,
	[SYS_accept] = SYNC_SOCKET,
	[SYS_accept4] = SYNC_SOCKET,
	[SYS_connect] = SYNC_SOCKET,
	[SYS_recvfrom] = SYNC_SOCKET,
	[SYS_recvmsg] = SYNC_SOCKET,
	[SYS_recvmmsg] = SYNC_SOCKET,
	[SYS_sendto] = SYNC_SOCKET,
	[SYS_sendmsg] = SYNC_SOCKET,
	[SYS_sendmmsg] = SYNC_SOCKET,
	[SYS_read] = SYNC_FILE,
	[SYS_readv] = SYNC_FILE,
	[SYS_pread64] = SYNC_FILE,
	[SYS_preadv] = SYNC_FILE,
	[SYS_write] = SYNC_FILE,
	[SYS_writev] = SYNC_FILE,
	[SYS_pwrite64] = SYNC_FILE,
	[SYS_pwritev] = SYNC_FILE,
	[SYS_fsync] = SYNC_FILE,
	[SYS_fdatasync] = SYNC_FILE,
	[SYS_preadv2] = SYNC_FILE,
	[SYS_pwritev2] = SYNC_FILE,
	[SYS_sync_file_range] = SYNC_FILE,
	[SYS_ftruncate] = SYNC_FILE,
	[SYS_fallocate] = SYNC_FILE,
	[SYS_getdents64] = SYNC_FILE,
	[SYS_flock] = SYNC_FILE,
	[SYS_fcntl] = SYNC_FILE,
#ifdef SYS_poll // Newer kinds of CPU have only the successors of these.
	[SYS_poll] = SYNC_POLL,
	[SYS_select] = SYNC_POLL,
	[SYS_epoll_wait] = SYNC_POLL,
	[SYS_vfork] = SYNC_CHILD,
	[SYS_pause] = SYNC_SIGNAL,
#endif
};

struct blocked_call {
	long number; // -1 outside any
	uint64_t arguments[CALL_ARGUMENTS];
	uint64_t sp, pc;
};

void wait_peeks_deinit(struct wait_peeks *peeks)
{
	vec_deinit(&peeks->wanted);
	live_memory_deinit(&peeks->memory);
}

void wait_peeks_want(struct wait_peeks *peeks, struct live_thread *thread)
{
	if (!thread->account.schedule.wants_peek)
		vec_push(&peeks->wanted, thread->tid);
	thread->account.schedule.wants_peek = true;
}

// The file says "running", or "NUMBER [ARGUMENTS] SP PC".
static bool read_call(struct wait_peeks *peeks, const struct live_thread *thread,
		      struct blocked_call *call)
{
	char text[256], *next;
	errno = 0;
	if (!procfs_read(thread->process->account.pid, thread->tid, "syscall", text,
			 sizeof(text))) {
		struct task_status status;
		// The files of a thread that is ending are root's.
		peeks->was_refused |=
			(errno == EPERM || errno == EACCES) &&
			procfs_status(thread->process->account.pid, thread->tid, &status) &&
			!status.is_exiting;
		return false;
	}
	call->number = strtol(text, &next, 10);
	for (size_t i = 0; i < CALL_ARGUMENTS && call->number >= 0; i++)
		call->arguments[i] = strtoull(next, &next, 16);
	call->sp = strtoull(next, &next, 16);
	call->pc = strtoull(next, &next, 16);
	return call->pc;
}

static uint32_t object_of_descriptor(struct recorder *r, const struct live_thread *thread, int fd)
{
	scoped_free char *link = xasprintf("/proc/%d/fd/%d", thread->tid, fd);
	char path[PATH_MAX] = {0};
	struct stat file;
	if (stat(link, &file) || readlink(link, path, sizeof(path) - 1) < 0)
		return 0;
	// Sockets and pipes have numbers for names, and a server has thousands.
	enum sync_type type = sync_type_of_file(file.st_mode);
	return type == SYNC_FILE ? sync_object_of_file(&r->objects, thread->process, path)
				 : sync_object_of_type(&r->objects, thread->process, type);
}

static uint32_t object_of(struct recorder *r, const struct live_thread *thread,
			  const struct blocked_call *call)
{
	struct task_status status;
	if (call->number < 0 && procfs_status(thread->tid, thread->tid, &status)) {
		bool is_stopped = status.state == 'T' || status.state == 't';
		return sync_object_of_type(&r->objects, thread->process,
					   is_stopped ? SYNC_SIGNAL : SYNC_PAGE_FAULT);
	}
	if (call->number < 0)
		return 0;
	enum sync_type type =
		call->number < (long)COUNT_OF(type_by_call) ? type_by_call[call->number] : 0;
	if (type == SYNC_FUTEX)
		return sync_object_of_futex(&r->objects, thread->process, call->arguments);
	if (type == SYNC_FILE)
		return object_of_descriptor(r, thread, (int)call->arguments[0]);
	return sync_object_of_type(&r->objects, thread->process, type ?: SYNC_SYSTEM_CALL);
}

static void peek(struct recorder *r, struct live_thread *thread)
{
	struct thread_schedule *schedule = &thread->account.schedule;
	struct blocked_call call = {0};
	if (!read_call(&r->peeks, thread, &call))
		return;
	const struct mapping *code = address_space_find(&thread->process->space, call.pc);
	// A 32-bit program has other numbers for its calls.
	if (!code || (code->module->type != TRACE_MODULE_DYNAMIC && !code->module->image.machine))
		return;
	schedule->peeked = (struct wait_place){.object = object_of(r, thread, &call)};
	if (schedule->place.site && schedule->peeked.object && call.number >= 0 &&
	    call.pc == schedule->place.pc && call.sp == schedule->place.sp)
		wait_switch_learn(
			r, thread,
			call.number == SYS_futex
				? SYNC_FUTEX
				: r->objects.known.items[schedule->peeked.object - 1].type);
	if (!schedule->place.has_whole_stack) {
		struct unwind_regs regs = {0};
		regs_set(&regs, r->walker.arch->sp, call.sp);
		regs_set(&regs, r->walker.arch->pc, call.pc);
		struct stack_memory memory = live_memory_view(&r->peeks.memory, thread->tid);
		wait_stack(r, thread->process, &regs, &memory, &schedule->peeked);
	}
	if (call.number >= 0 &&
	    (schedule->place.is_for_collector || schedule->peeked.is_for_collector))
		schedule->peeked.object =
			sync_object_of_type(&r->objects, thread->process, SYNC_COLLECTOR);
	schedule->peeked_ns = monotonic_ns();
}

static bool has_more_to_tell(const struct recorder *r, const struct thread_schedule *thread)
{
	return thread->state == RUN_BLOCKED && !thread->peeked_ns &&
	       wait_switch_lacks(&r->sites, &thread->place);
}

void wait_peeks_run(struct recorder *r, int64_t budget_ns)
{
	struct pids *wanted = &r->peeks.wanted;
	size_t done = 0;
	for (int64_t end_ns = monotonic_ns() + budget_ns;
	     done < wanted->count && monotonic_ns() < end_ns;) {
		struct live_thread *thread = tasks_thread(&r->tasks, wanted->items[done++]);
		if (!thread)
			continue;
		thread->account.schedule.wants_peek = false;
		if (has_more_to_tell(r, &thread->account.schedule))
			peek(r, thread);
	}
	wanted->count -= done;
	if (done)
		memmove(wanted->items, wanted->items + done, wanted->count * sizeof(pid_t));
}
