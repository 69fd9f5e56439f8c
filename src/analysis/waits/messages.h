// The records that the library of waits sends. Its options are the bytes of stack that the kernel
// copies at each switch, or 0.
#pragma once

#include <stdint.h>

#define INTERPOSE_LIBRARY "libkelvin-interpose.so"

enum wait_record_type {
	// A struct wait_call and its path. A struct wait_registers may follow, and then the stack
	// from its `sp`.
	WAIT_CALL,
	WAIT_RELEASE,
	// A struct region_run.
	WAIT_REGION,
	WAIT_MEMBER,
	// A struct region_phase.
	WAIT_WORK,
};

enum { WAIT_MOST_STACK_BYTES = 32 << 10, WAIT_MOST_PATH_BYTES = 4096 };

struct wait_call {
	int64_t begin_ns, end_ns;
	uint32_t type;	     // enum sync_type
	uint32_t path_bytes; // of a file's, with the zeros that end it and pad it to a word; or 0
	uint64_t subject;    // an address
	uint64_t creator;    // the return address of the call that made the object, or 0
};

// By their DWARF numbers: the pc, the stack pointer, and those that unwinding tracks.
#ifdef __x86_64__
#define WAIT_REGISTER_NUMBERS                                                                      \
	{                                                                                          \
		16, 7, 3, 6, 12, 13, 14, 15                                                        \
	}
#else
#define WAIT_REGISTER_NUMBERS                                                                      \
	{                                                                                          \
		32, 31, 29, 19, 20, 21, 22, 23                                                     \
	}
#endif

struct wait_registers {
	uint64_t pc, sp, preserved[6];
};

struct region_run {
	int64_t begin_ns, end_ns;
	uint64_t body;		       // the function that each thread runs, or 0
	uint64_t caller;	       // the return address of the call that began it, or 0
	int64_t idle_ns, imbalance_ns; // as in struct trace_episode
	uint64_t has_tasks;
};

// One thread's work up to a barrier.
struct region_phase {
	int64_t begin_ns, end_ns;
	uint64_t number; // in its run
};
