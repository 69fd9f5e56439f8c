// The part that the samplers without switch records share. In rounds, it looks at each thread in
// /proc for its state, and it keeps the ledger by the threads' own CPU clocks.
#pragma once

#include "collect/sampler/proc_watch.h"

// The first member of such a sampler.
struct polling {
	struct sampler sampler;
	// For each thread that a round finds running or ready, unless sampling is off.
	void (*visit_running)(struct polling *polling, struct live_thread *thread,
			      const struct task_status *status);
	// Whether the sampler is stopping a thread, which then counts as running. May be NULL.
	bool (*is_held)(const struct polling *polling, pid_t tid);
	int64_t period_ns; // between rounds

	struct proc_watch watch;
	bool is_sampling, has_begun;
	int64_t next_round_ns, last_round_ns, heaviest_ns;
	uint64_t rounds;
};

// The members above `watch` must be set, and that needs deinit. A sample usually weighs
// `interval_ns`.
void polling_init(struct polling *polling, int64_t interval_ns);

// As the methods of a sampler.
void polling_set_sampling(struct sampler *sampler, bool on);
int64_t polling_prepare_wait(struct sampler *sampler, struct poll_set *set);
void polling_drain(struct sampler *sampler, int64_t now_ns);
void polling_meet(struct sampler *sampler, pid_t pid);

struct thread_clock thread_clock_read(const struct live_thread *thread);
// Gives the ledger the thread's time up to this reading, unless it has had a later one.
void polling_count_time(struct polling *polling, struct live_thread *thread,
			struct thread_clock clock);
// Unwinds and records a sample, after another look at the mappings if it may be in new code.
void polling_record(struct polling *polling, struct live_thread *thread,
		    const struct raw_sample *sample);
