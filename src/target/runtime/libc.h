// What a library inside a target may take from a C library.
//
// The target may have any glibc or musl, or none, and a loader ends a program over one symbol that
// it cannot find. So the libraries name no other library, and link only if all that they lack is
// weak. They have their own string functions (strings.c) and system calls (kernel.c), which a
// program or a sanitizer cannot replace, and which are no cancellation points.
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

// Makes a symbol NULL where the target lacks it. It must follow the declaration and precede any
// use.
#define LIBC_PRAGMA(text) _Pragma(#text)
#define FROM_LIBC(name) LIBC_PRAGMA(weak name)

FROM_LIBC(__errno_location)
FROM_LIBC(environ)

// Without one, a library must do nothing.
static inline bool libc_is_present(void)
{
	return __errno_location;
}

static inline int *libc_errno(void)
{
	static int unseen;
	return libc_is_present() ? __errno_location() : &unseen;
}
#undef errno
#define errno (*libc_errno())

// Only glibc's loader has this.
extern const char glibc_mark __asm__("_r_debug") __attribute__((weak));

static inline bool libc_is_glibc(void)
{
	return &glibc_mark;
}

// glibc 2.32 and later keep this.
extern const char libc_thread_mark __asm__("__libc_single_threaded") __attribute__((weak));

// musl has no unwind tables, and old glibc has rules for its locks that cut a stack.
static inline bool libc_can_be_unwound(void)
{
	return &libc_thread_mark;
}

// False also where libc does not tell.
static inline bool libc_is_single_threaded(void)
{
	return &libc_thread_mark && libc_thread_mark;
}

static inline long leading_number(const char *text)
{
	unsigned long number = 0;
	for (; *text >= '0' && *text <= '9'; text++)
		number = number * 10 + (unsigned long)(*text - '0');
	return (long)number;
}

enum { DESCRIPTOR_LINK_BYTES = 32 };
// The descriptor's path in /proc, somewhere in `room`.
const char *descriptor_link(int fd, char room[static DESCRIPTOR_LINK_BYTES]);

const char *variable_in(char *const *environment, const char *name);
// NULL if it is not set, or the program has gained privileges.
const char *libc_variable(const char *name);
// Has `in_child` called after each fork that goes through libc.
void libc_follow_forks(void (*in_child)(void));

// Under a name of its own, since a library may export a wrapper under libc's. A call that one of
// the program's seccomp filters would stop fails with EPERM, and never reaches the filter.
long kernel_call(long number, ...);
#define syscall(...) kernel_call(__VA_ARGS__, 0L, 0L, 0L, 0L, 0L, 0L)
// Whatever the filters say. A failure is the negated errno.
long kernel_trap(long number, long a, long b, long c, long d, long e, long f);
void kernel_sleep_ns(long ns);
