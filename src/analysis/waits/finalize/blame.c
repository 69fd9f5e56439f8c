// Says for whom threads waited: their time in a lock is blamed on the release that follows it.
#include "analysis/waits/finalize/episodes.h"
#include "base/cleanup.h"
#include "base/sort.h"

enum moment_type { MOMENT_WAIT_BEGINS, MOMENT_RELEASE, MOMENT_WAIT_ENDS };

struct moment {
	uint64_t time_ns;
	const struct episode *episode;
	enum moment_type type;
	int8_t callers, waiters; // how many more there are from now on
};

typedef VEC(struct moment) moment_list;

// A stretch in which as many threads wait for a lock.
struct waiting {
	uint64_t begin_ns, end_ns;
	uint32_t waiters;
};

// What is known of one lock, as of a moment.
struct contention {
	uint64_t since_ns;
	uint32_t callers, waiters; // a caller that waits for a CPU does not wait for the lock
	VEC(struct waiting) unblamed;
	const struct episode *last_release; // NULL if there was none since waits began
};

static void add_call(const struct episodes *e, const struct stretch *call, moment_list *moments)
{
	const struct episode *episode = &e->all.items[call->value - 1];
	enum sync_type type = e->profile->label_values.items[episode->object].type;
	if (!sync_is_lock(type) && type != SYNC_FUTEX)
		return;
	int8_t waits = 0;
	for (uint64_t time_ns = call->begin_ns, until_ns; time_ns < call->end_ns;
	     time_ns = until_ns) {
		until_ns = call->end_ns;
		int8_t waited = waits;
		waits = (int8_t)!layer_at(&e->preemptions, call->owner, time_ns, &until_ns);
		vec_push(moments, (struct moment){time_ns, episode, MOMENT_WAIT_BEGINS,
						  (int8_t)(time_ns == call->begin_ns),
						  (int8_t)(waits - waited)});
	}
	vec_push(moments,
		 (struct moment){call->end_ns, episode, MOMENT_WAIT_ENDS, -1, (int8_t)-waits});
}

static int compare_moments(const void *left, const void *right)
{
	const struct moment *a = left, *b = right;
	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->type, b->type);
}

// The rows lie where the waiting was, but in the task, frame and region of the release.
static void blame_last_release(struct episodes *e, struct contention *lock)
{
	const struct episode *release = lock->last_release;
	if (release && lock->unblamed.count) {
		struct sample row = {.stack = release->stack ?: STACK_UNKNOWN,
				     .thread = release->thread,
				     .cpu = NO_INDEX,
				     .labels = {release->object},
				     .stream = intake_stream(e->intake, &blame_stream)};
		stamp_sample(&e->intake->stamper, &row, release->begin_ns, NULL);
		vec_for_each(waiting, &lock->unblamed) {
			row.concurrency = waiting->waiters;
			stamper_add_pieces(&e->intake->stamper, row, waiting->begin_ns,
					   waiting->end_ns);
		}
	}
	lock->unblamed.count = 0;
}

// What is left when a waiter returns was its waking up, which is blamed on the release before.
static void take_moment(struct episodes *e, struct contention *lock, const struct moment *moment)
{
	if (lock->waiters && lock->since_ns < moment->time_ns)
		vec_push(&lock->unblamed,
			 (struct waiting){lock->since_ns, moment->time_ns, lock->waiters});
	lock->since_ns = moment->time_ns;
	if (moment->type == MOMENT_RELEASE)
		lock->last_release = moment->episode;
	if (moment->type != MOMENT_WAIT_BEGINS)
		blame_last_release(e, lock);
	lock->waiters += (uint32_t)moment->waiters;
	lock->callers += (uint32_t)moment->callers;
	if (!lock->callers)
		lock->last_release = NULL;
}

void add_blame_samples(struct episodes *e)
{
	scoped_vec moment_list moments = {0};
	vec_for_each(episode, &e->all) {
		if (episode->type == EPISODE_RELEASE)
			vec_push(&moments,
				 (struct moment){episode->begin_ns, episode, MOMENT_RELEASE});
	}
	vec_for_each(call, &e->calls.stretches)
		add_call(e, call, &moments);
	vec_sort_stable(&moments, compare_moments);
	size_t count = e->profile->label_values.count;
	scoped_free struct contention *locks = xcalloc(count, sizeof(*locks));
	vec_for_each(moment, &moments)
		take_moment(e, &locks[moment->episode->object], moment);
	for (size_t i = 0; i < count; i++)
		vec_deinit(&locks[i].unblamed);
}
