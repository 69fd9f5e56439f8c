#include "base/workers.h"

#include "base/macros.h"

#include <sched.h>

enum { MOST_THREADS = 8, STACK_BYTES = 8 << 20 };

void workers_deinit(struct workers *workers)
{
	vec_deinit(&workers->jobs);
}

void workers_add(struct workers *workers, void (*run)(void *context), void *context)
{
	pthread_mutex_lock(&workers->lock);
	vec_push(&workers->jobs, (struct job){run, context});
	pthread_cond_signal(&workers->changed);
	pthread_mutex_unlock(&workers->lock);
}

static void *work(void *context)
{
	struct workers *workers = context;
	pthread_mutex_lock(&workers->lock);
	while (workers->finished < workers->jobs.count) {
		if (workers->started == workers->jobs.count) {
			pthread_cond_wait(&workers->changed, &workers->lock);
			continue;
		}
		struct job job = workers->jobs.items[workers->started++];
		pthread_mutex_unlock(&workers->lock);
		job.run(job.context);
		pthread_mutex_lock(&workers->lock);
		workers->finished++;
	}
	pthread_cond_broadcast(&workers->changed);
	pthread_mutex_unlock(&workers->lock);
	return NULL;
}

bool start_worker(pthread_t *thread, void *(*run)(void *context), void *context)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	int errnum = pthread_create(thread, &attributes, run, context);
	pthread_attr_destroy(&attributes);
	return !errnum;
}

void workers_run(struct workers *workers)
{
	cpu_set_t cpus;
	int wanted = sched_getaffinity(0, sizeof(cpus), &cpus) ? MOST_THREADS : CPU_COUNT(&cpus);
	pthread_t threads[MOST_THREADS];
	int count = 0;
	while (count + 1 < MIN(wanted, MOST_THREADS) &&
	       start_worker(&threads[count], work, workers))
		count++;
	work(workers);
	while (count)
		pthread_join(threads[--count], NULL);
}
