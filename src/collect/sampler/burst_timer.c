#include "collect/sampler/burst_timer.h"

#include "base/macros.h"

#define WINDOW_NS (100 * NS_PER_MS)
#define LINGER_NS (150 * NS_PER_MS)
// From the copying of its events to the record of a new thread. A process may take any time.
#define THREAD_MAKING_NS (200 * NS_PER_US)
#define FIRST_REST_NS NS_PER_SECOND
#define LONGEST_REST_NS (60 * NS_PER_SECOND)

enum {
	SHORT_INTERVALS = 2,
	// Without switch records, one that lives longer than this is taken to have waited.
	LONGEST_LIFE_INTERVALS = 20,
	LEAST_THREADS = 4,
	LEAST_PERCENT = 15,
	MOST_STARTERS = 16, // each takes a descriptor for each CPU
	// It is not worth its cost if fewer than this share of so many short threads get a sample.
	TRIAL_THREADS = 100,
	LEAST_SAMPLED_PERCENT = 5,
};

void burst_timer_deinit(struct burst_timer *b)
{
	vec_deinit(&b->starters);
}

static bool is_marked(const struct burst_timer *b, const struct live_thread *thread)
{
	return thread->burst.since_ns > b->began_ns;
}

static bool has_timer(const struct burst_timer *b, const struct live_thread *thread,
		      int64_t time_ns)
{
	return is_marked(b, thread) && !thread->burst.is_doubtful &&
	       time_ns >= thread->burst.since_ns && time_ns < b->ended_ns;
}

void burst_timer_see_fork(struct burst_timer *b, struct live_thread *parent,
			  struct live_thread *child, int64_t time_ns)
{
	b->youngest = child->tid;
	struct burst_mark *mark = &parent->burst;
	if (!is_marked(b, parent))
		return;
	// It may have been in the making while its starter was given the timer.
	bool is_early = mark->is_new && (child->process != parent->process ||
					 time_ns < mark->since_ns + THREAD_MAKING_NS);
	child->burst = (struct burst_mark){time_ns, .is_doubtful = mark->is_doubtful || is_early};
	mark->is_new &= time_ns < mark->since_ns;
}

bool burst_timer_counts(const struct burst_timer *b, const struct live_thread *thread,
			enum event_role role, int64_t time_ns)
{
	return role == (has_timer(b, thread, time_ns) ? ROLE_BURST : ROLE_STEADY);
}

void burst_timer_see_exit(struct burst_timer *b, struct live_thread *thread, int64_t time_ns)
{
	struct ledger *ledger = b->tasks->ledger;
	int64_t ran_ns = ledger_ran_ns(ledger, &thread->account, time_ns);
	int64_t life_ns = time_ns - thread->known_since_ns;
	if (ledger->lacks_switches && life_ns < LONGEST_LIFE_INTERVALS * ledger->interval_ns)
		ran_ns = MAX(ran_ns, MIN(life_ns, ledger->interval_ns));
	if (!thread->starter || !ran_ns || ran_ns >= SHORT_INTERVALS * ledger->interval_ns)
		return;
	b->short_threads++;
	b->short_ran_ns += ran_ns;
	if (has_timer(b, thread, time_ns)) {
		b->threads++;
		b->sampled_threads += thread->account.last_period_ns != 0;
	} else if (b->starters.count < MOST_STARTERS &&
		   !pids_contain(&b->starters, thread->starter)) {
		vec_push(&b->starters, thread->starter);
	}
}

static void begin(struct burst_timer *b)
{
	b->began_ns = monotonic_ns();
	b->ended_ns = INT64_MAX;
	b->threads = b->sampled_threads = b->starter_count = 0;
	tell(b->plan->listener, MESSAGE_LOG, "sampling every %.3f ms while short threads abound",
	     (double)b->events->attrs[ROLE_BURST].sample_period / NS_PER_MS);
}

void burst_timer_stop(struct burst_timer *b)
{
	if (!burst_timer_is_on(b))
		return;
	b->ended_ns = monotonic_ns();
	perf_events_close(b->events, ROLE_BURST);
	tell(b->plan->listener, MESSAGE_LOG, "sampling at the usual interval again");
}

static void equip_starters(struct burst_timer *b)
{
	pid_t tried = 0;
	vec_for_each(tid, &b->starters) {
		// Where each short thread starts the next, only the youngest is still there.
		struct live_thread *starter =
			tasks_thread(b->tasks, *tid) ?: tasks_thread(b->tasks, b->youngest);
		if (!starter || starter->tid == tried || has_timer(b, starter, monotonic_ns()))
			continue;
		tried = starter->tid;
		// A second copy would count its time twice.
		if (is_marked(b, starter))
			burst_timer_stop(b);
		if (!burst_timer_is_on(b))
			begin(b);
		if (b->starter_count < MOST_STARTERS && !perf_events_add_burst(b->events, tried)) {
			starter->burst = (struct burst_mark){monotonic_ns(), .is_new = true};
			b->starter_count++;
		}
	}
}

static bool is_needed(const struct burst_timer *b)
{
	int64_t period_ns = (int64_t)b->events->attrs[ROLE_BURST].sample_period;
	return b->short_threads >= LEAST_THREADS &&
	       b->short_ran_ns / (int64_t)b->short_threads >= period_ns / 2 &&
	       b->short_ran_ns * 100 >
		       (b->tasks->ledger->ran_ns - b->ran_at_start_ns) * LEAST_PERCENT;
}

void burst_timer_steer(struct burst_timer *b, int64_t now_ns)
{
	if (burst_timer_is_on(b) && b->threads >= TRIAL_THREADS &&
	    b->sampled_threads * 100 < b->threads * LEAST_SAMPLED_PERCENT) {
		b->rest_ns = CLAMP(2 * b->rest_ns, FIRST_REST_NS, LONGEST_REST_NS);
		b->rested_ns = now_ns + b->rest_ns;
		burst_timer_stop(b);
	}
	bool needs = b->events->has_burst && now_ns >= b->rested_ns && is_needed(b);
	if (needs) {
		b->needed_ns = now_ns;
		equip_starters(b);
	} else if (now_ns - b->needed_ns >= LINGER_NS) {
		burst_timer_stop(b);
	}
	if (needs || now_ns - b->window_start_ns > WINDOW_NS) {
		b->window_start_ns = now_ns;
		b->ran_at_start_ns = b->tasks->ledger->ran_ns;
		b->short_threads = b->starters.count = 0;
		b->short_ran_ns = 0;
	}
}
