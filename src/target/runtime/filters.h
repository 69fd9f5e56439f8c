// Knows the program's seccomp filters, so that the libraries make no system call that would end it.
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

// Whether each filter would let the call through. None is allowed under a filter that was inherited
// from one of the program's ancestors but not from the collector, since it cannot be read.
bool filters_allow(long number, const long words[static 6]);
// Whether there is any filter that the collector does not have.
bool filters_exist(void);
// False in strict mode, which also takes the CPU's own clock away.
bool filters_allow_clock(void);

// Comes before the kernel is asked for a filter, or with NULL for strict mode. Gives a number for
// filters_withdraw, which follows if the kernel refuses.
unsigned filters_add(const struct sock_fprog *filter);
void filters_withdraw(unsigned number);

// A library that handles signals defines this. It is called before a filter is added that would end
// the program at a handler's return.
void stop_own_signals(void) __attribute__((weak, visibility("hidden")));
// A library that sends records has this. It is called before a filter that keeps its pool from
// growing.
void map_records_ahead(void) __attribute__((weak, visibility("hidden")));
