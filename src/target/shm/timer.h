// The records that the signal sampler's library sends, and its options.
#pragma once

#include <stdint.h>

#define TIMER_LIBRARY "libkelvin-timer.so"

// The second has no payload. It is from a thread that ends unsampled, so that it is counted.
enum timer_record_type { TIMER_SAMPLE, TIMER_THREAD };

// The pc, the stack pointer and the general registers, by their DWARF numbers.
#ifdef __x86_64__
enum { TIMER_REGISTERS = 17, TIMER_SP = 7 };
#else
enum { TIMER_REGISTERS = 33, TIMER_SP = 31 };
#endif

// The stack from its pointer on follows.
struct timer_sample {
	int64_t time_ns;
	int64_t cpu_ns; // the thread's CPU clock
	int64_t ran_ns; // how far that has moved since the last signal, or the timer's start
	uint64_t cpu;
	uint64_t registers[TIMER_REGISTERS];
};

enum { TIMER_MOST_STACK_KIB = 63, TIMER_STACK_BITS = 8 };

static inline uint32_t timer_options(uint32_t interval_us, uint32_t stack_kib)
{
	return interval_us << TIMER_STACK_BITS | stack_kib;
}

static inline int64_t timer_interval_ns(uint32_t options)
{
	return (int64_t)(options >> TIMER_STACK_BITS) * 1000;
}

static inline uint64_t timer_stack_bytes(uint32_t options)
{
	return (uint64_t)(options % (1U << TIMER_STACK_BITS)) << 10;
}
