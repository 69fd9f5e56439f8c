#include "collect/sampler/crew.h"

#include "base/macros.h"
#include "base/workers.h"
#include "collect/os/priority.h"

enum { CACHE_LINE_BYTES = 64 };

struct crew_member {
	struct crew *crew;
	size_t number; // from 1
	pthread_t thread;
	pthread_cond_t wake;
	bool is_called; // guarded by the crew's lock
	struct walker walker;
	struct walk walk;
	char apart[CACHE_LINE_BYTES]; // from whatever another thread writes next to it
};

// Each begins at its own place, so it mostly meets the same code as in the round before.
static void run_jobs(struct crew *crew, const struct crew_task *task, size_t number,
		     struct walker *walker, struct walk *walk)
{
	size_t first = crew->job_count * number / (crew->wanted + 1);
	for (size_t i = 0; i < crew->job_count; i++) {
		size_t job = (first + i) % crew->job_count;
		// The crew's lock orders the jobs' own data.
		if (!atomic_load_explicit(&crew->is_claimed[job], memory_order_relaxed) &&
		    !atomic_exchange_explicit(&crew->is_claimed[job], true, memory_order_relaxed))
			task->run(task->context, job, walker, walk);
	}
}

static void *serve(void *argument)
{
	struct crew_member *member = argument;
	struct crew *crew = member->crew;
	pthread_setname_np(pthread_self(), "kelvin-unwind");
	pthread_mutex_lock(&crew->lock);
	while (!crew->is_ending) {
		const struct crew_task *task = member->is_called ? crew->task : NULL;
		member->is_called = false;
		if (!task) {
			pthread_cond_wait(&member->wake, &crew->lock);
			continue;
		}
		crew->working++;
		pthread_mutex_unlock(&crew->lock);
		priority_follow();
		run_jobs(crew, task, member->number, &member->walker, &member->walk);
		pthread_mutex_lock(&crew->lock);
		if (!--crew->working)
			pthread_cond_signal(&crew->is_idle);
	}
	pthread_mutex_unlock(&crew->lock);
	return NULL;
}

static void member_free(struct crew_member *member)
{
	walker_deinit(&member->walker);
	walk_deinit(&member->walk);
	free(member);
}

static bool add_member(struct crew *crew, const struct unwind_arch *arch)
{
	struct crew_member *member = xcalloc(1, sizeof(*member));
	*member = (struct crew_member){crew, crew->members.count + 1,
				       .wake = PTHREAD_COND_INITIALIZER};
	walker_init(&member->walker, arch);
	member->walker.turns = &crew->turns;
	bool has_started = start_worker(&member->thread, serve, member);
	if (has_started)
		vec_push(&crew->members, member);
	else
		member_free(member);
	return has_started;
}

void crew_resize(struct crew *crew, const struct unwind_arch *arch, size_t members)
{
	if (members && !crew->is_claimed) {
		crew->is_claimed = xcalloc(crew->job_count, sizeof(*crew->is_claimed));
		// A turn is mostly over sooner than a thread could go to sleep.
		crew->turns = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
		pthread_mutex_init(&crew->lock, NULL);
		pthread_cond_init(&crew->is_idle, NULL);
	}
	while (crew->members.count < members && add_member(crew, arch))
		continue;
	crew->wanted = MIN(members, crew->members.count);
}

static void call_members(struct crew *crew, size_t count, const struct crew_task *task)
{
	pthread_mutex_lock(&crew->lock);
	crew->task = task;
	crew->is_ending = !task;
	for (size_t i = 0; i < count; i++)
		crew->members.items[i]->is_called = true;
	pthread_mutex_unlock(&crew->lock);
	for (size_t i = 0; i < count; i++)
		pthread_cond_signal(&crew->members.items[i]->wake);
}

void crew_deinit(struct crew *crew)
{
	if (crew->members.count)
		call_members(crew, crew->members.count, NULL);
	vec_for_each(member, &crew->members) {
		pthread_join((*member)->thread, NULL);
		member_free(*member);
	}
	vec_deinit(&crew->members);
	free(crew->is_claimed);
}

void crew_run(struct crew *crew, const struct crew_task *task, struct walker *walker,
	      struct walk *walk)
{
	for (size_t job = 0; job < crew->job_count; job++)
		atomic_store_explicit(&crew->is_claimed[job], false, memory_order_relaxed);
	call_members(crew, crew->wanted, task);
	walker->turns = &crew->turns;
	run_jobs(crew, task, 0, walker, walk);
	walker->turns = NULL;
	pthread_mutex_lock(&crew->lock);
	crew->task = NULL;
	while (crew->working)
		pthread_cond_wait(&crew->is_idle, &crew->lock);
	pthread_mutex_unlock(&crew->lock);
}
