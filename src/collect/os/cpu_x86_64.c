#include "collect/os/cpu.h"

#ifdef __x86_64__

#include "base/macros.h"

#include <errno.h>
#include <linux/net.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

// What the kernel's own interrupted calls return, before it restarts them.
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };
enum { CODE_SEGMENT_64 = 0x33 };
enum { I386_CLOSE = 6, I386_SOCKETCALL = 102, I386_CONNECT = 362 };
// By their DWARF numbers.
enum { RDX = 1, RCX = 2, RBX = 3, RSI = 4, RDI = 5, RIP = 16 };

const struct unwind_arch *const cpu_arch = &unwind_x86_64;

static bool is_close_or_connect(const struct user_regs_struct *regs)
{
	if (regs->cs == CODE_SEGMENT_64)
		return regs->orig_rax == SYS_close || regs->orig_rax == SYS_connect;
	return regs->orig_rax == I386_CLOSE || regs->orig_rax == I386_CONNECT ||
	       (regs->orig_rax == I386_SOCKETCALL && (uint32_t)regs->rbx == SYS_CONNECT);
}

// A few calls, such as epoll_wait, fail with EINTR at any stop. They have done nothing by then, so
// the kernel may restart them as it does the others; it still fails them if a handler runs.
static void restart_interrupted_call(pid_t tid, struct user_regs_struct *regs)
{
	if ((int64_t)regs->rax != -EINTR || is_close_or_connect(regs))
		return;
	regs->rax = (uint64_t)-ERESTARTNOHAND;
	ptrace(PTRACE_POKEUSER, tid, (void *)offsetof(struct user, regs.rax), (void *)regs->rax);
}

bool cpu_read_stopped_thread(struct thread_stop *stop, bool is_own_stop)
{
	struct user_regs_struct r;
	if (ptrace(PTRACE_GETREGS, stop->tid, NULL, &r))
		return false;
	stop->regs.is_32_bit = r.cs != CODE_SEGMENT_64;
	stop->in_system_call = (int64_t)r.orig_rax >= 0;
	if (stop->in_system_call && is_own_stop)
		restart_interrupted_call(stop->tid, &r);
	stop->was_blocked =
		stop->in_system_call && -r.rax >= ERESTARTSYS && -r.rax <= ERESTART_RESTARTBLOCK;
	const uint64_t by_dwarf_number[] = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi,
					    r.rbp, r.rsp, r.r8,	 r.r9,	r.r10, r.r11,
					    r.r12, r.r13, r.r14, r.r15, r.rip};
	for (unsigned i = 0; i < COUNT_OF(by_dwarf_number); i++)
		regs_set(&stop->regs, i, by_dwarf_number[i]);
	return true;
}

// Also the vDSO's faster ways into the kernel return to just after an "int $0x80".
static bool find_i386_call(const struct code_space *space, const struct unwind_regs *regs,
			   uint64_t arguments[SAMPLED_ARGUMENTS])
{
	static const uint8_t interrupt[] = {0xcd, 0x80};
	struct unwind_table *table = NULL;
	uint64_t address = 0;
	uint8_t before[sizeof(interrupt)];
	arguments[0] = (uint32_t)regs->values[RBX];
	arguments[1] = (uint32_t)regs->values[RCX];
	arguments[2] = (uint32_t)regs->values[RDX];
	return space->locate(space->context, regs->values[RIP] - sizeof(before), &table,
			     &address) &&
	       table && elf_image_read(table->frames.image, address, before, sizeof(before)) &&
	       memcmp(before, interrupt, sizeof(before)) == 0;
}

// A system call keeps its arguments, and its pc in rcx.
bool cpu_find_system_call(const struct code_space *space, const struct unwind_regs *regs,
			  uint64_t arguments[SAMPLED_ARGUMENTS])
{
	if (regs->is_32_bit)
		return find_i386_call(space, regs, arguments);
	arguments[0] = regs->values[RDI];
	arguments[1] = regs->values[RSI];
	arguments[2] = regs->values[RDX];
	return regs->values[RCX] == regs->values[RIP];
}

#endif
