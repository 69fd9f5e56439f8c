// Makes each module's plan once, on a thread of its own, so that sampling is not held up.
#pragma once

#include "analysis/calls/collect/plan.h"
#include "collect/record/modules.h"

#include <pthread.h>
#include <stdatomic.h>

struct planned_module {
	uint32_t id;	 // of the plan, from 1
	uint32_t module; // in the trace
	char *path, *root;
	// The thread's, until it is done:
	int fd, done_fd;
	struct plan plan;
	struct error *failure;
	atomic_bool is_done;

	pthread_t thread;
	bool is_running, is_ready;
	int64_t used_ns; // when it was last asked for, or seen to have counters

	struct {
		bool is_library, is_spoiled;
		size_t checked; // of the list
	} gaps;
};

struct planner {
	int done_fd; // readable when a plan may have become ready
	VEC(struct planned_module *) all;
	struct map index_by_module, index_by_id;
	uint32_t last_id;
};

void planner_init(struct planner *planner);
// Waits for the plans that are being made.
void planner_deinit(struct planner *planner);

// Starts on the plan unless that has happened before.
struct planned_module *planner_request(struct planner *planner, struct modules *modules,
				       struct code_module *module);
// One that has become ready since the last call, or NULL.
struct planned_module *planner_next_ready(struct planner *planner);
// NULL unless it is ready, and succeeded.
struct planned_module *planner_find(const struct planner *planner, uint32_t id);
// Frees a plan that has not been used since then, and returns its id; or 0 if there is none.
uint32_t planner_forget_next(struct planner *planner, int64_t since_ns);
