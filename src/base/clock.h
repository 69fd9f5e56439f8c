#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)

// -1 if the clock cannot be read, as that of a process that is gone.
static inline int64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;
	return clock_gettime(clock, &now) ? -1 : now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

// The clock of every timestamp that Kelvin takes or asks the kernel for.
static inline int64_t monotonic_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

static inline int64_t own_cpu_ns(void)
{
	return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static inline struct timespec timespec_of(int64_t ns)
{
	return (struct timespec){ns / NS_PER_SECOND, ns % NS_PER_SECOND};
}

static inline void sleep_ns(int64_t ns)
{
	struct timespec length = timespec_of(ns);
	nanosleep(&length, NULL);
}
