// Runs jobs on as many threads as this process has CPUs.
#pragma once

#include "base/vec.h"

#include <pthread.h>
#include <stdbool.h>

struct job {
	void (*run)(void *context);
	void *context;
};

struct workers {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	VEC(struct job) jobs;
	size_t started, finished;
};

#define WORKERS_INIT ((struct workers){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER})
void workers_deinit(struct workers *workers);

// Jobs start in the order of adding. A job may add others.
void workers_add(struct workers *workers, void (*run)(void *context), void *context);
// Returns when all jobs have finished. The calling thread takes its share of them.
void workers_run(struct workers *workers);

// A thread with as large a stack as a first thread's usually is. False if none can be had.
bool start_worker(pthread_t *thread, void *(*run)(void *context), void *context);
