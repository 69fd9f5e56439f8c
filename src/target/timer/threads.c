// Gives a timer to the first thread, to each that the program starts, and to a forked child.
#include "target/runtime/filters.h"
#include "target/runtime/keep_errno.h"
#include "target/runtime/records.h"
#include "target/runtime/wrapper.h"
#include "target/shm/timer.h"
#include "target/timer/handler.h"
#include "target/timer/thread_timer.h"

#include <pthread.h>
#include <threads.h>

const struct runtime_library runtime_library = {TIMER_LIBRARY};

// Before glibc 2.34, only a program with threads has these.
FROM_LIBC(pthread_key_create)
FROM_LIBC(pthread_setspecific)

enum { MOST_BACKLOG_BYTES = 64 << 20 };

static struct {
	bool is_prepared, has_key;
	atomic_bool is_sampling;
	pthread_key_t thread_end;
} library;

// libc keeps a thread's argument where a leak checker finds it, and so must its stand-in.
static RUNTIME_THREAD_LOCAL void *volatile own_argument;

static void end_thread(void *stack)
{
	(void)stack;
	thread_timer_end();
	handler_end_thread();
}

// Another library's constructor may start a thread before this one's has run.
static bool prepare(void)
{
	KEEP_ERRNO;
	if (library.is_prepared)
		return library.is_sampling;
	library.is_prepared = true;
	// Valgrind holds signals back and lets them in during system calls.
	if (symbol_first("_vgnU_freeres"))
		return false;
	// Made before the runtime's key, so that a thread's timer ends before its records do.
	library.has_key =
		pthread_key_create && !pthread_key_create(&library.thread_end, end_thread);
	library.is_sampling = runtime_open(MOST_BACKLOG_BYTES) && handler_install();
	if (library.is_sampling)
		libc_follow_forks(thread_timer_restart);
	return library.is_sampling;
}

static __attribute__((noinline)) void begin_thread(struct signal_stack *stack)
{
	if (library.has_key)
		pthread_setspecific(library.thread_end, stack);
	thread_timer_start(stack);
}

__attribute__((constructor)) static void start(void)
{
	struct signal_stack *stack = prepare() ? signal_stack_take() : NULL;
	if (stack)
		begin_thread(stack);
}

// It ends in a jump, and so leaves no frame on the thread's stack.
static void *run_thread(void *carrier)
{
	struct signal_stack *stack = carrier;
	void *(*routine)(void *) = stack->routine;
	own_argument = stack->argument;
	begin_thread(stack);
	return routine(own_argument);
}

// NULL if the thread is to start without a timer. A forked child connects here at the latest, while
// no other thread can see the descriptor.
static struct signal_stack *stack_for(void *(*routine)(void *), void *argument)
{
	bool is_timed = prepare() && library.has_key && runtime_open(MOST_BACKLOG_BYTES);
	struct signal_stack *stack = is_timed ? signal_stack_take() : NULL;
	if (stack)
		*stack = (struct signal_stack){routine, argument};
	return stack;
}

static int conclude(struct signal_stack *stack, int failure)
{
	KEEP_ERRNO;
	if (failure)
		signal_stack_give_back(stack);
	// glibc takes the signal when it first starts a thread.
	if (library.is_sampling)
		handler_install();
	return failure;
}

// glibc would yet take the signal if this is the only thread, so its timer has to go.
void stop_own_signals(void)
{
	if (!atomic_exchange(&library.is_sampling, false))
		return;
	thread_timer_stop();
	handler_remove();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
RUNTIME_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
				  void *(*routine)(void *), void *argument)
{
	typeof(pthread_create) *create = NEXT(pthread_create);
	if (!create)
		return ENOSYS;
	struct signal_stack *stack = stack_for(routine, argument);
	return stack ? conclude(stack, create(thread, attributes, run_thread, stack))
		     : create(thread, attributes, routine, argument);
}

RUNTIME_EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
	typeof(thrd_create) *create = NEXT(thrd_create);
	if (!create)
		return thrd_error;
	struct signal_stack *stack = stack_for((void *)routine, argument);
	return stack ? conclude(stack, create(thread, (void *)run_thread, stack))
		     : create(thread, routine, argument);
}

RUNTIME_EXPORT int sigaltstack(const stack_t *wanted, stack_t *before)
{
	int failure = NEXT(sigaltstack)(wanted, before);
	if (wanted)
		thread_timer_check_stack();
	return failure;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
