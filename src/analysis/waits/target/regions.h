// Measures the runs of OpenMP's parallel regions, for any runtime. A thread works from when it
// joins a run or leaves a barrier until it reaches the next; the rest of the run's time is idle.
#pragma once

#include "target/runtime/connect.h"

#include <stdatomic.h>

// It belongs to the thread that begins it. Others use it only before they reach its last barrier.
struct run {
	int64_t begin_ns;
	const void *body, *caller; // as in struct region_run
	const void *starter;
	_Atomic int64_t work_ns; // the sum over its threads
	// The sum over its phases of the longest work in each. A phase ends at a barrier, so those
	// with even and odd numbers can take turns: each adds to what the one before has left.
	_Atomic int64_t longest_ns[2];
	_Atomic int32_t threads;
	_Atomic bool has_tasks;
};

void run_begin(struct run *run, const void *body, const void *caller);
void run_end(const struct run *run);

// These are about the calling thread, and the innermost run that it has joined. NULL joins a run
// that is not measured.
void member_join(struct run *run);
void member_leave(void);
void member_reach_barrier(void);
void member_pass_barrier(void);
void member_make_task(void);
// NULL outside any measured run.
struct run *member_run(void);

// While set, the run that the thread is beginning is measured by its wrapper. libomp also serves
// programs from gcc, and would report it a second time.
extern RUNTIME_THREAD_LOCAL bool is_in_gomp_call;
