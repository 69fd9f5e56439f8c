// A timer on the calling thread's CPU clock, and a stack for its signals, which would overflow a
// small fiber's.
#pragma once

// The top of a signal stack. Until its thread has started, it carries what that is to run.
struct signal_stack {
	void *(*routine)(void *);
	void *argument;
};

// NULL if there is no memory.
struct signal_stack *signal_stack_take(void);
void signal_stack_give_back(struct signal_stack *stack);

// Takes over the stack.
void thread_timer_start(struct signal_stack *stack);
// In a forked child, which has the stack but not the timer.
void thread_timer_restart(void);
// For good, if the program has given the thread a signal stack that a signal would overflow.
void thread_timer_check_stack(void);
void thread_timer_stop(void);
// At the thread's end, when its stack is given back too.
void thread_timer_end(void);
