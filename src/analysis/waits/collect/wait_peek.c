#include "analysis/waits/collect/wait_peek.h"

#include "analysis/waits/collect/wait_stacks.h"
#include "analysis/waits/collect/wait_switch.h"
#include "base/cleanup.h"
#include "base/macros.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>

#ifndef SYS_epoll_pwait2 // Linux 5.11 gave it this number on every CPU.
#define SYS_epoll_pwait2 441
#endif

#define MOST_PEEKING_NS (5 * NS_PER_MS)
enum { PEEKING_FRACTION = 8, CALL_ARGUMENTS = 6 };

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

void wait_peeks_want(struct waits *w, struct live_thread *thread)
{
	struct thread_waits *own = waits_of(thread);
	if (!own->wants_peek)
		vec_push(&w->unpeeked, thread->tid);
	own->wants_peek = true;
}

// The file says "running", or "NUMBER [ARGUMENTS] SP PC".
static bool read_call(struct waits *w, const struct live_thread *thread, struct blocked_call *call)
{
	char text[256], *next;
	errno = 0;
	if (!procfs_read(thread->process->account.pid, thread->tid, "syscall", text,
			 sizeof(text))) {
		struct task_status status;
		// The files of a thread that is ending are root's.
		w->limits.lacks_peeks |=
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

static uint32_t object_of_descriptor(struct waits *w, const struct live_thread *thread, int fd)
{
	scoped_free char *link = xasprintf("/proc/%d/fd/%d", thread->tid, fd);
	char path[PATH_MAX] = {0};
	struct stat file;
	if (stat(link, &file) || readlink(link, path, sizeof(path) - 1) < 0)
		return 0;
	// Sockets and pipes have numbers for names, and a server has thousands.
	enum sync_type type = sync_type_of_file(file.st_mode);
	return type == SYNC_FILE ? sync_object_of_file(&w->objects, thread->process, path)
				 : sync_object_of_type(&w->objects, thread->process, type);
}

static uint32_t object_of(struct waits *w, const struct live_thread *thread,
			  const struct blocked_call *call)
{
	struct task_status status;
	if (call->number < 0 && procfs_status(thread->tid, thread->tid, &status)) {
		bool is_stopped = status.state == 'T' || status.state == 't';
		return sync_object_of_type(&w->objects, thread->process,
					   is_stopped ? SYNC_SIGNAL : SYNC_PAGE_FAULT);
	}
	if (call->number < 0)
		return 0;
	enum sync_type type =
		call->number < (long)COUNT_OF(type_by_call) ? type_by_call[call->number] : 0;
	if (type == SYNC_FUTEX)
		return sync_object_of_futex(&w->objects, thread->process, call->arguments);
	if (type == SYNC_FILE)
		return object_of_descriptor(w, thread, (int)call->arguments[0]);
	return sync_object_of_type(&w->objects, thread->process, type ?: SYNC_SYSTEM_CALL);
}

static void peek(struct waits *w, struct live_thread *thread)
{
	struct off_cpu *off_cpu = &waits_of(thread)->off_cpu;
	struct blocked_call call = {0};
	if (!read_call(w, thread, &call))
		return;
	const struct mapping *code = address_space_find(&thread->process->space, call.pc);
	// A 32-bit program has other numbers for its calls.
	if (!code || (code->module->type != TRACE_MODULE_DYNAMIC &&
		      code->module->image.machine != w->recorder->walker.arch->machine))
		return;
	off_cpu->peeked = (struct wait_place){.object = object_of(w, thread, &call)};
	if (off_cpu->place.site && off_cpu->peeked.object && call.number >= 0 &&
	    call.pc == off_cpu->place.pc && call.sp == off_cpu->place.sp)
		wait_switch_learn(
			w, thread,
			call.number == SYS_futex
				? SYNC_FUTEX
				: w->objects.known.items[off_cpu->peeked.object - 1].type);
	if (!off_cpu->place.has_whole_stack) {
		struct unwind_regs regs = {0};
		regs_set(&regs, w->recorder->walker.arch->sp, call.sp);
		regs_set(&regs, w->recorder->walker.arch->pc, call.pc);
		struct stack_memory memory = live_memory_view(&w->recorder->live, thread->tid);
		wait_stack(w, thread->process, &regs, &memory, &off_cpu->peeked);
	}
	if (call.number >= 0 &&
	    (off_cpu->place.is_for_collector || off_cpu->peeked.is_for_collector))
		off_cpu->peeked.object =
			sync_object_of_type(&w->objects, thread->process, SYNC_COLLECTOR);
	off_cpu->peeked_ns = monotonic_ns();
}

static bool has_more_to_tell(const struct waits *w, const struct off_cpu *thread)
{
	return thread->state == RUN_BLOCKED && !thread->peeked_ns &&
	       wait_switch_lacks(w, &thread->place);
}

void wait_peeks_run(struct waits *w, int64_t now_ns)
{
	int64_t passed_ns = now_ns - w->peeked_ns;
	if (!w->unpeeked.count || passed_ns < PEEKING_TICK_NS / 2)
		return;
	w->peeked_ns = now_ns;
	int64_t end_ns = monotonic_ns() + MIN(passed_ns / PEEKING_FRACTION, MOST_PEEKING_NS);
	size_t done = 0;
	while (done < w->unpeeked.count && monotonic_ns() < end_ns) {
		struct live_thread *thread =
			tasks_thread(&w->recorder->tasks, w->unpeeked.items[done++]);
		if (!thread)
			continue;
		waits_of(thread)->wants_peek = false;
		if (has_more_to_tell(w, &waits_of(thread)->off_cpu))
			peek(w, thread);
	}
	vec_drop_front(&w->unpeeked, done);
}
