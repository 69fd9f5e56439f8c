#include "collect/os/cpu.h"

#ifdef __aarch64__

#include "base/aarch64_word.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

static struct unwind_arch own_arch;
const struct unwind_arch *const cpu_arch = &own_arch;

// Signatures take the bits that this kernel's addresses leave. XPACLRI clears them, and does
// nothing on a CPU that has none.
__attribute__((constructor)) static void find_address_bits(void)
{
	register uint64_t mask __asm__("x30") = (UINT64_C(1) << 55) - 1;
	__asm__("hint #7" : "+r"(mask));
	uint64_t stripped = mask;
	own_arch = unwind_aarch64;
	own_arch.address_mask = stripped;
}

// Before it stops a thread, this kernel forgets the system call, and winds the pc back if it will
// restart it. So only the code tells. A call that failed with EINTR has lost its first argument,
// and cannot be restarted.
bool cpu_read_stopped_thread(struct thread_stop *stop, bool is_own_stop)
{
	(void)is_own_stop;
	struct user_regs_struct r = {0};
	struct iovec filled = {&r, sizeof(r)};
	if (ptrace(PTRACE_GETREGSET, stop->tid, (void *)NT_PRSTATUS, &filled))
		return false;
	stop->regs.is_32_bit = filled.iov_len != sizeof(r);
	if (stop->regs.is_32_bit) {
		uint32_t narrow[16];
		memcpy(narrow, &r, sizeof(narrow));
		r = (struct user_regs_struct){.sp = narrow[13], .pc = narrow[15]};
	}
	uint64_t around_pc =
		(uint64_t)ptrace(PTRACE_PEEKTEXT, stop->tid, (void *)(r.pc - A64_BYTES), NULL);
	stop->was_blocked = around_pc >> 32 == A64_SVC_0;
	stop->in_system_call = stop->was_blocked || (uint32_t)around_pc == A64_SVC_0;
	for (unsigned i = 0; i <= PERF_REG_ARM64_LR; i++)
		regs_set(&stop->regs, i, r.regs[i]);
	regs_set(&stop->regs, PERF_REG_ARM64_SP, r.sp);
	regs_set(&stop->regs, PERF_REG_ARM64_PC, r.pc);
	return true;
}

bool cpu_find_system_call(const struct code_space *space, const struct unwind_regs *regs,
			  uint64_t arguments[SAMPLED_ARGUMENTS])
{
	struct unwind_table *table = NULL;
	uint64_t address = 0;
	uint32_t instruction = 0;
	memcpy(arguments, regs->values, SAMPLED_ARGUMENTS * sizeof(*arguments));
	return space->locate(space->context, regs->values[PERF_REG_ARM64_PC] - sizeof(instruction),
			     &table, &address) &&
	       table &&
	       elf_image_read(table->frames.image, address, &instruction, sizeof(instruction)) &&
	       instruction == A64_SVC_0;
}

#endif
