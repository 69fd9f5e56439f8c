#include "analysis/calls/target/count.h"

#include "analysis/calls/call_counts.h"

#include <linux/rseq.h>
#include <sys/syscall.h>

// glibc has these since 2.35.
extern const ptrdiff_t __rseq_offset __attribute__((weak)); // NOLINT(*-reserved-identifier)
extern const unsigned __rseq_size __attribute__((weak));    // NOLINT(*-reserved-identifier)

// For the routine below.
#define SHARED __attribute__((used)) static volatile
SHARED uintptr_t paused_flag, working_thread;
SHARED ptrdiff_t hint_offset; // from the thread pointer, of a number that chooses the shard
SHARED uint32_t hint_factor, shard_mask;

// A thread may move to another CPU at any instruction. The locked addition keeps the count exact
// all the same, and is cheap as long as its cache line stays with one CPU.
__asm__(".text\n"
	".p2align 6\n"
	".globl kelvin_count_call\n"
	".type kelvin_count_call, @function\n"
	"kelvin_count_call:\n"
	"	.cfi_startproc\n"
	"	endbr64\n"
	"	push %rcx\n"
	"	.cfi_adjust_cfa_offset 8\n"
	"	push %rdx\n"
	"	.cfi_adjust_cfa_offset 8\n"
	"	mov %rax, %rdx\n"
	"	lahf\n"
	"	seto %al\n"
	"	mov paused_flag(%rip), %rcx\n"
	"	cmpb $0, (%rcx)\n"
	"	jne 1f\n"
	"	mov %fs:0, %rcx\n"
	"	cmp working_thread(%rip), %rcx\n"
	"	je 1f\n"
	"	add hint_offset(%rip), %rcx\n"
	"	mov (%rcx), %ecx\n"
	"	imul hint_factor(%rip), %ecx\n"
	"	and shard_mask(%rip), %ecx\n"
	"	lock incq (%rdx, %rcx)\n"
	"1:	add $0x7f, %al\n" // overflows again if the flag was set
	"	sahf\n"
	"	pop %rdx\n"
	"	.cfi_adjust_cfa_offset -8\n"
	"	pop %rcx\n"
	"	.cfi_adjust_cfa_offset -8\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size kelvin_count_call, . - kelvin_count_call\n");

// The kernel keeps the CPU's number in each thread's rseq area. Without one, the thread pointer
// serves: from one thread to the next it moves by a stack and a guard page.
void count_prepare(const struct board *board, uint32_t shard_count)
{
	if (paused_flag)
		return;
	bool knows_cpu = &__rseq_size && __rseq_size;
	hint_offset = knows_cpu ? __rseq_offset + (ptrdiff_t)offsetof(struct rseq, cpu_id) : 0;
	hint_factor = knows_cpu ? COUNTER_PAGE_BYTES : 1;
	shard_mask = (shard_count - 1) * COUNTER_PAGE_BYTES;
	paused_flag = (uintptr_t)board;
}

static bool swap_signal_mask(uint64_t mask, uint64_t *before)
{
	return syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, before, sizeof(mask)) == 0;
}

// gcc has a builtin for this only from version 11.
static uintptr_t thread_pointer(void)
{
	uintptr_t pointer;
	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

struct own_work own_work_begin(void)
{
	struct own_work work = {0};
	work.has_blocked = swap_signal_mask(UINT64_MAX, &work.signal_mask);
	working_thread = thread_pointer();
	work.errnum = errno;
	return work;
}

void own_work_end(const struct own_work *work)
{
	errno = work->errnum;
	working_thread = 0;
	if (work->has_blocked)
		swap_signal_mask(work->signal_mask, NULL);
}
