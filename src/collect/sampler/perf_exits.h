// What an exit record means. Inherited events end with it, also for a program that gains
// privileges and lives on. The events of a CPU go on seeing a thread for a moment after it.
#pragma once

#include "collect/sampler/sampler.h"

struct dying_thread {
	pid_t tid;
	uint32_t id;
	int64_t time_ns; // of its exit record
	int64_t end_ns;	 // 0 while that is not known
};

// A process whose pid lived on after its exit record. /proc dates a start too coarsely to rule out
// a later process, so the records up to `seen_ns` decide.
struct escapee {
	pid_t pid;
	struct task_status status;
	int64_t seen_ns;
	bool is_successor;
};

// Zero, with the first three set, is ready.
struct perf_exits {
	const struct sampling_plan *plan;
	struct tasks *tasks;
	bool are_inherited;
	VEC(struct dying_thread) dying;
	VEC(struct escapee) escapees;
};

void perf_exits_deinit(struct perf_exits *exits);

void perf_exits_take(struct perf_exits *exits, struct live_thread *thread, int64_t time_ns);
void perf_exits_see_fork(struct perf_exits *exits, pid_t tid);
// A thread that maps code is alive: the exec of a setuid program is reported as an exit too.
void perf_exits_see_mapping(struct live_thread *thread);
// Call after each round of records. `is_last` says that no more samples are coming.
void perf_exits_catch_up(struct perf_exits *exits, int64_t now_ns, bool is_last);
