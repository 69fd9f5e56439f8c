// Sees a program add seccomp filters, through libc's prctl or syscall.
#pragma once

#include <stdbool.h>
#include <sys/syscall.h>

static inline bool may_confine(long number)
{
	return number == SYS_seccomp || number == SYS_prctl;
}

// Makes such a call for the program. A library that has its own wrapper of syscall must use this.
long confining_call(long number, long a, long b, long c, long d, long e);
