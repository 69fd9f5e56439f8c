// Threads that share a list of jobs with the one that collects, each with a walker of its own.
#pragma once

#include "binary/unwind/walk.h"

#include <stdatomic.h>

struct crew_task {
	void (*run)(void *context, size_t job, struct walker *walker, struct walk *walk);
	void *context;
};

struct crew_member;

// Zero, with `job_count` set, has no members.
struct crew {
	size_t job_count;
	VEC(struct crew_member *) members;
	size_t wanted;		 // of them; the others sleep
	atomic_bool *is_claimed; // for each job
	pthread_mutex_t turns;	 // of the walkers

	pthread_mutex_t lock; // guards the rest
	pthread_cond_t is_idle;
	const struct crew_task *task; // NULL once all its jobs have been claimed
	size_t working;
	bool is_ending;
};

void crew_deinit(struct crew *crew);

// It has fewer if threads cannot be started. It must not move afterwards.
void crew_resize(struct crew *crew, const struct unwind_arch *arch, size_t members);
// Runs each job once. The caller takes part with its own walker, and does not wait for a member
// that has yet to get a CPU.
void crew_run(struct crew *crew, const struct crew_task *task, struct walker *walker,
	      struct walk *walk);
