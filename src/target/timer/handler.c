#include "target/timer/handler.h"

#include "base/clock.h"
#include "target/runtime/keep_errno.h"
#include "target/runtime/records.h"
#include "target/timer/cpu.h"
#include "target/timer/stack_copy.h"

#include <sys/syscall.h>

// glibc and musl both keep this one for themselves: through them a program can neither handle,
// block nor wait for it, and Go leaves it alone. So nothing that a program does with its signals
// meets the timers'. Their own handlers ignore a signal that they did not send.
enum { TIMER_SIGNAL = 33 };

typedef void signal_handler(int number, siginfo_t *info, void *context);

struct kernel_action {
	signal_handler *handler;
	unsigned long flags;
	void (*restorer)(void);
	uint64_t blocked;
};

// Or SIG_DFL or SIG_IGN. Its address marks the timers' signals.
static signal_handler *_Atomic displaced;
static atomic_bool has_sent;
static RUNTIME_THREAD_LOCAL int64_t sampled_until_ns;
static RUNTIME_THREAD_LOCAL bool is_known; // to the collector

static bool swap_action(const struct kernel_action *wanted, struct kernel_action *found)
{
	return syscall(SYS_rt_sigaction, TIMER_SIGNAL, wanted, found, sizeof(uint64_t)) == 0;
}

// Signals that came while the thread was off its CPU are delivered together. The CPU time was not
// used by a handler that has yet to begin, but by what that interrupts.
static const ucontext_t *interrupted_context(const ucontext_t *context)
{
	for (const ucontext_t *outer; (outer = context_of_fresh_handler(&context->uc_mcontext));)
		context = outer;
	return context;
}

static void send_sample(const ucontext_t *context)
{
	int64_t cpu_ns = own_cpu_ns(), ran_ns = cpu_ns - sampled_until_ns;
	if (cpu_ns < 0) // the program's seccomp filter forbids the call
		return;
	sampled_until_ns = cpu_ns;
	// The timer runs on, since nothing in the thread would be there to start it at a resume.
	if (runtime_board()->is_sampler_off)
		return;
	size_t most_bytes = timer_stack_bytes(runtime_options());
	struct timer_sample *sample = runtime_reserve(TIMER_SAMPLE, sizeof(*sample) + most_bytes);
	if (!sample)
		return;
	unsigned cpu = 0;
	syscall(SYS_getcpu, &cpu);
	*sample = (struct timer_sample){runtime_now_ns(), cpu_ns, ran_ns, cpu};
	read_registers(&interrupted_context(context)->uc_mcontext, sample->registers);
	runtime_commit(sizeof(*sample) +
		       stack_copy(sample + 1, sample->registers[TIMER_SP], most_bytes));
	is_known = true;
	atomic_store_explicit(&has_sent, true, memory_order_relaxed);
}

static void pass_on(int number, siginfo_t *info, void *context)
{
	signal_handler *handler = displaced;
	if (handler == (void *)SIG_DFL) {
		swap_action(&(struct kernel_action){0}, NULL);
		syscall(SYS_tkill, syscall(SYS_gettid), number);
	} else if (handler != (void *)SIG_IGN) {
		handler(number, info, context);
	}
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	KEEP_ERRNO;
	if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &displaced)
		pass_on(number, info, context);
	else if (runtime_is_abandoned())
		syscall(SYS_timer_settime, info->si_timerid, 0, &(struct itimerspec){0});
	else
		send_sample(context);
}

bool handler_install(void)
{
	struct kernel_action present = {0};
	if (!swap_action(NULL, &present) || present.handler == on_signal)
		return present.handler == on_signal;
	displaced = present.handler;
	// With all signals blocked, no handler of the program's finds itself inside this one.
	struct kernel_action own = {on_signal, SA_SIGINFO | SA_ONSTACK | SA_RESTART | RESTORER_FLAG,
				    return_from_signal, UINT64_MAX};
	return swap_action(&own, NULL);
}

void handler_remove(void)
{
	swap_action(&(struct kernel_action){(void *)SIG_IGN}, NULL);
}

void handler_end_thread(void)
{
	if (!is_known && !runtime_board()->is_sampler_off && runtime_reserve(TIMER_THREAD, 0))
		runtime_commit(0);
}

bool handler_has_sent(void)
{
	return atomic_exchange(&has_sent, false);
}

struct sigevent handler_expect_timer(void)
{
	sampled_until_ns = own_cpu_ns();
	struct sigevent event = {{.sival_ptr = (void *)&displaced}, TIMER_SIGNAL, SIGEV_THREAD_ID};
	event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
	return event;
}
