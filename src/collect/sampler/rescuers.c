#include "collect/sampler/rescuers.h"

#include "base/macros.h"
#include "base/workers.h"
#include "collect/os/priority.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STARVED_WAIT_NS (20 * NS_PER_MS)
#define STARVED_LINGER_NS (2 * NS_PER_SECOND)
#define MOST_STEP_GAP_NS (100 * NS_PER_MS)
#define NAP_NS (50 * NS_PER_MS)

enum { LEAST_POOL_BYTES = 8 << 20, POOL_BYTES_PER_FEED = 256 << 10, WORTHWHILE_FRACTION = 8 };
enum rescue_state { RESCUE_DISMISSED, RESCUE_CALLED, RESCUE_ENDING };
enum errand_state { ERRAND_NONE, ERRAND_WAITING, ERRAND_TAKEN };

struct rescuer {
	struct rescuers *all;
	unsigned number; // from 1
	pthread_t thread;
	struct block_pool pool;
	atomic_bool is_claimed; // by the one thread that tries to start it
	bool is_running, is_placed, is_spread;
};

// A lock could be held by a thread that waits for a CPU, so they sleep on a state itself. A time of
// 0 is none.
static void sleep_while(atomic_uint *state, unsigned value, int64_t until_ns)
{
	struct timespec until = timespec_of(until_ns);
	syscall(SYS_futex, state, FUTEX_WAIT_BITSET_PRIVATE, value, until_ns ? &until : NULL, NULL,
		FUTEX_BITSET_MATCH_ANY);
}

static void wake_all(atomic_uint *state)
{
	syscall(SYS_futex, state, FUTEX_WAKE_PRIVATE, MOST_RESCUERS, NULL, NULL, 0);
}

static void set_state(struct rescuers *r, enum rescue_state state)
{
	if (atomic_exchange(&r->state, state) != state)
		wake_all(&r->state);
}

static void want(struct rescuers *r, unsigned count)
{
	unsigned wanted = r->wanted;
	count = MIN(count, (unsigned)MOST_RESCUERS);
	while (wanted < count && !atomic_compare_exchange_weak(&r->wanted, &wanted, count))
		continue;
}

static int64_t claim_look(struct rescuers *r)
{
	long long last_ns = r->next_look_ns, own_ns;
	int64_t now_ns = monotonic_ns();
	do
		own_ns = MAX(last_ns, now_ns) + r->gap_ns;
	while (!atomic_compare_exchange_weak(&r->next_look_ns, &last_ns, own_ns));
	return own_ns;
}

static void look(struct rescuers *r, unsigned number, struct copier *copier)
{
	bool is_late = false;
	// Those that look at the same time had better begin with different rings.
	size_t first = hash_u64(number) % r->feed_count;
	for (size_t i = 0; i < r->feed_count; i++) {
		struct ring_backlog *backlog = &r->feeds[(first + i) % r->feed_count].backlog;
		const struct perf_ring *ring = &backlog->ring->ring;
		size_t used_bytes = perf_ring_used_bytes(ring);
		if (used_bytes < ring->data_bytes / WORTHWHILE_FRACTION ||
		    ring_backlog_is_full(backlog))
			continue;
		is_late |= used_bytes > ring->data_bytes / 2;
		ring_backlog_fill(backlog, &r->layouts, copier);
	}
	if (is_late)
		want(r, r->wanted + 2);
}

static void take_step(struct rescuers *r)
{
	unsigned waiting = ERRAND_WAITING;
	if (!atomic_compare_exchange_strong(&r->errand_state, &waiting, ERRAND_TAKEN))
		return;
	r->stepped_ns = monotonic_ns();
	bool is_finished = r->errand.step(r->errand.context);
	r->errand_state = is_finished ? ERRAND_NONE : ERRAND_WAITING;
	if (is_finished)
		wake_all(&r->errand_state);
}

// The rings come first, and one that was late for its look is short of CPU time itself.
static bool can_spare_time(const struct rescuers *r, int64_t look_ns)
{
	int64_t now_ns = monotonic_ns();
	return now_ns - look_ns < r->gap_ns / 2 || now_ns - r->stepped_ns > MOST_STEP_GAP_NS;
}

static void take_place(struct rescuer *self)
{
	const struct cpus *cpus = self->all->cpus;
	bool is_spread = self->all->is_spread;
	if (self->is_placed && is_spread == self->is_spread)
		return;
	self->is_placed = true;
	self->is_spread = is_spread;
	size_t own = (self->number - 1) * MAX(cpus->count / MOST_RESCUERS, (size_t)1) % cpus->count;
	keep_to_cpus(cpus->items + (is_spread ? own : 0), is_spread ? 1 : cpus->count);
}

static void *serve(void *argument);

// Only the thread that collects, and rescuers with lower numbers, may start one.
static void start(struct rescuers *r, unsigned number)
{
	struct rescuer *rescuer = &r->members[number - 1];
	if (atomic_exchange(&rescuer->is_claimed, true))
		return;
	rescuer->all = r;
	rescuer->number = number;
	block_pool_init(&rescuer->pool,
			MAX(r->feed_count * POOL_BYTES_PER_FEED, (size_t)LEAST_POOL_BYTES));
	rescuer->is_running = start_worker(&rescuer->thread, serve, rescuer);
}

static void *serve(void *argument)
{
	struct rescuer *self = argument;
	struct rescuers *r = self->all;
	unsigned tried = 0;
	int64_t look_ns = 0;
	struct copier copier = {&self->pool};
	buffer_reserve(&copier.unwrapped, UINT16_MAX); // the largest record
	pthread_setname_np(pthread_self(), "kelvin-rescue");
	for (enum rescue_state state; (state = r->state) != RESCUE_ENDING;) {
		if (state == RESCUE_DISMISSED) {
			take_place(self);
			sleep_while(&r->state, state, 0);
			continue;
		}
		priority_follow();
		look(r, self->number, &copier);
		for (; tried < 2 && 2 * self->number + tried <= r->wanted; tried++)
			start(r, 2 * self->number + tried);
		if (can_spare_time(r, look_ns))
			take_step(r);
		take_place(self);
		look_ns = claim_look(r);
		sleep_while(&r->state, state, look_ns);
	}
	buffer_deinit(&copier.unwrapped);
	return NULL;
}

void rescuers_end(struct rescuers *r)
{
	set_state(r, RESCUE_ENDING);
	for (size_t i = 0; r->members && i < MOST_RESCUERS; i++) {
		if (r->members[i].is_running)
			pthread_join(r->members[i].thread, NULL);
		r->members[i].is_running = false;
	}
	r->has_started = false;
}

void rescuers_deinit(struct rescuers *r)
{
	for (size_t i = 0; r->members && i < MOST_RESCUERS; i++)
		block_pool_deinit(&r->members[i].pool);
	free(r->members);
}

static void start_first(struct rescuers *r)
{
	if (r->members)
		return;
	r->members = xcalloc(MOST_RESCUERS, sizeof(*r->members));
	start(r, 1);
	r->has_started = r->members->is_running;
}

void rescuers_call(struct rescuers *r, const struct record_layouts *layouts,
		   struct rescue_call call)
{
	want(r, call.count);
	r->gap_ns = call.gap_ns;
	r->is_spread = call.is_spread;
	if (!r->was_called)
		r->layouts = *layouts;
	r->was_called = true;
	if (r->state != RESCUE_CALLED)
		r->next_look_ns = 0;
	set_state(r, RESCUE_CALLED);
	start_first(r);
}

void rescuers_stand_by(struct rescuers *r, unsigned count)
{
	set_state(r, RESCUE_DISMISSED);
	if (!count)
		return;
	want(r, count);
	r->is_spread = true;
	start_first(r);
	for (unsigned number = 2; number <= r->wanted; number++)
		start(r, number);
}

void rescuers_see_wait(struct rescuers *r, int64_t wait_ns, int64_t now_ns)
{
	if (wait_ns > STARVED_WAIT_NS)
		r->starved_ns = now_ns;
}

bool rescuers_see_starvation(const struct rescuers *r, int64_t now_ns)
{
	return r->starved_ns && now_ns - r->starved_ns < STARVED_LINGER_NS;
}

void rescuers_run(struct rescuers *r, struct errand errand)
{
	r->errand = errand;
	for (bool is_shared = false, is_finished = false; !is_finished;) {
		int64_t start_ns = monotonic_ns(), end_ns = start_ns;
		bool hands_over = r->has_started && r->state == RESCUE_CALLED &&
				  rescuers_see_starvation(r, start_ns);
		if (hands_over && !is_shared)
			r->errand_state = ERRAND_WAITING;
		is_shared |= hands_over;
		if (!is_shared) {
			is_finished = errand.step(errand.context);
		} else {
			enum errand_state state = r->errand_state;
			if (state == ERRAND_WAITING && !hands_over)
				take_step(r);
			else if (state != ERRAND_NONE)
				sleep_while(&r->errand_state, state, end_ns += NAP_NS);
			is_finished = r->errand_state == ERRAND_NONE;
		}
		int64_t now_ns = monotonic_ns();
		rescuers_see_wait(r, now_ns - end_ns, now_ns);
	}
}
