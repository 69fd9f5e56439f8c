#include "target/timer/thread_timer.h"

#include "base/clock.h"
#include "base/macros.h"
#include "target/runtime/keep_errno.h"
#include "target/runtime/records.h"
#include "target/timer/cpu.h"
#include "target/timer/handler.h"
#include "target/timer/stack_copy.h"

#include <sys/mman.h>
#include <sys/syscall.h>

// Ample, since a handler of the program's that asks for a signal stack may get this one.
enum { GUARD_BYTES = LARGEST_PAGE_BYTES, STACK_BYTES = 256 << 10 };

// Those of threads that have ended, as mapping one costs more than the rest of a thread's start.
static struct signal_stack *_Atomic spare_stacks[16];

static RUNTIME_THREAD_LOCAL struct {
	struct signal_stack *stack;
	int timer;
	pid_t owner; // 0 without a timer; another thread's number in a child that libc did not fork
} self;

static char *base_of(struct signal_stack *stack)
{
	return (char *)(stack + 1) - STACK_BYTES;
}

struct signal_stack *signal_stack_take(void)
{
	KEEP_ERRNO;
	for (size_t i = 0; i < COUNT_OF(spare_stacks); i++) {
		struct signal_stack *spare = atomic_exchange(&spare_stacks[i], NULL);
		if (spare)
			return spare;
	}
	char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	if (guard == MAP_FAILED)
		return NULL;
	syscall(SYS_mprotect, guard, GUARD_BYTES, PROT_NONE);
	return (struct signal_stack *)(guard + GUARD_BYTES + STACK_BYTES) - 1;
}

void signal_stack_give_back(struct signal_stack *stack)
{
	KEEP_ERRNO;
	for (size_t i = 0; i < COUNT_OF(spare_stacks); i++) {
		struct signal_stack *none = NULL;
		if (atomic_compare_exchange_strong(&spare_stacks[i], &none, stack))
			return;
	}
	munmap(base_of(stack) - GUARD_BYTES, GUARD_BYTES + STACK_BYTES);
}

static stack_t present_stack(void)
{
	stack_t present = {.ss_flags = SS_DISABLE};
	syscall(SYS_sigaltstack, NULL, &present);
	return present;
}

static void create_timer(void)
{
	struct sigevent event = handler_expect_timer();
	struct timespec interval = timespec_of(timer_interval_ns(runtime_options()));
	struct itimerspec times = {interval, interval};
	self.owner = 0;
	if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &self.timer))
		return;
	self.owner = event._sigev_un._tid;
	syscall(SYS_timer_settime, self.timer, 0, &times);
}

void thread_timer_stop(void)
{
	KEEP_ERRNO;
	if (self.owner && self.owner == syscall(SYS_gettid))
		syscall(SYS_timer_delete, self.timer);
	self.owner = 0;
}

static bool is_too_small(stack_t stack)
{
	return !(stack.ss_flags & SS_DISABLE) && stack.ss_size < LEAST_SIGNAL_STACK_BYTES;
}

void thread_timer_start(struct signal_stack *stack)
{
	KEEP_ERRNO;
	self.stack = stack;
	stack_copy_find_top();
	stack_t present = present_stack(), own = {base_of(stack), 0, STACK_BYTES};
	if (present.ss_flags & SS_DISABLE ? syscall(SYS_sigaltstack, &own, NULL) == 0
					  : !is_too_small(present))
		create_timer();
}

void thread_timer_restart(void)
{
	KEEP_ERRNO;
	if (self.owner)
		create_timer();
}

void thread_timer_check_stack(void)
{
	KEEP_ERRNO;
	if (self.owner && is_too_small(present_stack()))
		thread_timer_stop();
}

void thread_timer_end(void)
{
	KEEP_ERRNO;
	thread_timer_stop();
	// A thread that ends inside a handler cannot leave the stack, which is then lost.
	stack_t none = {.ss_flags = SS_DISABLE};
	if (present_stack().ss_sp != base_of(self.stack) || !syscall(SYS_sigaltstack, &none, NULL))
		signal_stack_give_back(self.stack);
}
