#include "analysis/waits/collect/wait_peek.h"

#include "analysis/waits/collect/system_calls.h"
#include "analysis/waits/collect/wait_stacks.h"
#include "analysis/waits/collect/wait_switch.h"
#include "base/cleanup.h"
#include "base/macros.h"

#include <errno.h>
#include <limits.h>

#define MOST_PEEKING_NS (5 * NS_PER_MS)
enum { PEEKING_FRACTION = 8, CALL_ARGUMENTS = 6 };

struct blocked_call {
	long number; // -1 outside any
	uint64_t arguments[CALL_ARGUMENTS];
	uint64_t sp, pc;
	enum sync_type type; // 0 outside any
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
	if (call->type == SYNC_FUTEX)
		return sync_object_of_futex(&w->objects, thread->process, call->arguments);
	if (call->type == SYNC_FILE)
		return object_of_descriptor(w, thread, (int)call->arguments[0]);
	return sync_object_of_type(&w->objects, thread->process, call->type);
}

// That of the code at the pc, and for code without a file, that of the program. NULL if the code
// is of no mode that Kelvin knows, whose calls may have other numbers.
static const struct unwind_arch *mode_at(const struct live_process *process, uint64_t pc)
{
	const struct mapping *code = address_space_find(&process->space, pc);
	if (!code)
		return NULL;
	if (code->module->type != TRACE_MODULE_DYNAMIC)
		return code->module->image.machine ? code->module->table.arch : NULL;
	vec_for_each(other, &process->space.mappings) {
		if (other->module->image.machine)
			return other->module->table.arch;
	}
	return code->module->table.arch;
}

static struct unwind_regs registers_in(const struct blocked_call *call,
				       const struct unwind_arch *cpu,
				       const struct unwind_arch *mode)
{
	// By their DWARF numbers: ebx, ecx, edx, esi, edi, and the frame pointer.
	static const uint8_t i386_arguments[CALL_ARGUMENTS] = {3, 1, 2, 6, 7, 5};
	struct unwind_regs regs = {.is_32_bit = mode != cpu};
	regs_set(&regs, cpu->sp, call->sp);
	regs_set(&regs, cpu->pc, call->pc);
	for (size_t i = 0; mode == &unwind_i386 && call->number >= 0 && i < CALL_ARGUMENTS; i++)
		regs_set(&regs, mode->wide_registers[i386_arguments[i]], call->arguments[i]);
	return regs;
}

static void peek(struct waits *w, struct live_thread *thread)
{
	struct off_cpu *off_cpu = &waits_of(thread)->off_cpu;
	struct blocked_call call = {0};
	if (!read_call(w, thread, &call))
		return;
	const struct unwind_arch *mode = mode_at(thread->process, call.pc);
	if (!mode)
		return;
	if (call.number >= 0)
		call.type = mode == &unwind_i386 ? sync_type_of_i386_call((uint64_t)call.number,
									  call.arguments[0])
						 : sync_type_of_call((uint64_t)call.number);
	off_cpu->peeked = (struct wait_place){.object = object_of(w, thread, &call)};
	if (off_cpu->place.site && off_cpu->peeked.object && call.number >= 0 &&
	    call.pc == off_cpu->place.pc && call.sp == off_cpu->place.sp)
		wait_switch_learn(w, thread,
				  call.type == SYNC_FUTEX
					  ? SYNC_FUTEX
					  : sync_object_type(&w->objects, off_cpu->peeked.object));
	if (!off_cpu->place.has_whole_stack) {
		struct unwind_regs regs = registers_in(&call, w->recorder->walker.arch, mode);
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
