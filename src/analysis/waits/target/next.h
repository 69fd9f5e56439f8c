// Defines a wrapper, and finds the function that it stands in front of.
//
// All that are wrapped take integers and pointers alone, and return one or nothing. So a wrapper
// passes six words on, whatever the prototype, and needs no header that may declare it otherwise.
#pragma once

#include "target/runtime/wrapper.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

FROM_LIBC(fileno)
FROM_LIBC(pthread_self)

#define WORDS long a, long b, long c, long d, long e, long f
#define PASS_WORDS a, b, c, d, e, f

typedef long word_function(WORDS);

struct next {
	word_function *_Atomic function; // NULL until it is looked up
	const char *name;
};

word_function *next_look_up(struct next *next);
// Looks them all up, since that is not safe in a signal handler.
void next_look_up_all(void);

static inline word_function *next_function(struct next *next)
{
	word_function *known = atomic_load_explicit(&next->function, memory_order_relaxed);
	return __builtin_expect(known != NULL, 1) ? known : next_look_up(next);
}

#define DEFINE_NEXT(symbol)                                                                        \
	static struct next next_##symbol                                                           \
		__attribute__((section("kelvin_next"), used)) = {.name = #symbol}

// Begins the definition of a function that is exported under this name.
#define EXPORTED_AS(name, ...)                                                                     \
	RUNTIME_EXPORT long wrap_##name(__VA_ARGS__) __asm__(#name);                               \
	long wrap_##name(__VA_ARGS__)

#define WRAPPER(name)                                                                              \
	DEFINE_NEXT(name);                                                                         \
	EXPORTED_AS(name, WORDS)

// Programs look for the waits that take a clock, since musl and older versions lack them.
#define WHERE_GLIBC_HAS_CLOCKS(name)                                                               \
	ONLY_AS(name, "GLIBC_2.30");                                                               \
	ONLY_AS(name, "GLIBC_2.34")

// For the parts of a wrapper, which would otherwise show in stacks in its place.
#define INSIDE_WRAPPER static inline __attribute__((always_inline))

// The next function of that name among those that every module can see, or NULL.
void *next_in_scope(const char *name);
// A function of an OpenMP runtime, as the code at an address would have found it. It may be in a
// library that was loaded for that code alone.
void *next_for_code(const char *name, const void *code);
