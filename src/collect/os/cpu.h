// What collecting needs to know of the CPU that it runs on. Each kind has a file of its own.
#pragma once

#include "binary/unwind/walk.h"

#include <sys/types.h>

enum { SAMPLED_ARGUMENTS = 3 };

extern const struct unwind_arch *const cpu_arch;

// A thread that is stopped with ptrace.
struct thread_stop {
	pid_t pid, tid;
	bool is_in_own_child; // the end of that process is left for the caller's own wait
	// Once it has stopped:
	int signal; // that it was about to receive
	struct unwind_regs regs;
	bool in_system_call, was_blocked;
};

// Fills in what the registers of a stopped thread tell. If the stop is Kelvin's own, it also
// undoes what it can of the stop's effect on a system call.
bool cpu_read_stopped_thread(struct thread_stop *stop, bool is_own_stop);

// Whether a thread that was sampled in the kernel entered it by a system call, and if so that
// call's first arguments.
bool cpu_find_system_call(const struct code_space *space, const struct unwind_regs *regs,
			  uint64_t arguments[SAMPLED_ARGUMENTS]);
