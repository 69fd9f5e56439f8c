// Makes the CPU time in the trace add up to what the kernel accounts.
//
// Switch records say how long each thread ran, and the process's CPU clock corrects their sum. A
// sample books one interval of that. What samples do not explain is booked under a placeholder,
// and what they overstate is taken back before they are written.
//
// Without switch records, the samples themselves stand for the time until the clock is read. The
// timers of CPUs meet a process by chance, so their samples are scaled to fit it, as far as chance
// explains the difference.
#pragma once

#include "collect/record/reaping.h"
#include "collect/record/sample_queue.h"
#include "collect/record/schedule.h"

struct process_account;

// A thread is unseen until a switch or a look shows whether it is on a CPU.
enum thread_state { THREAD_UNSEEN, THREAD_RUNNING, THREAD_WAITING };

struct thread_account {
	struct process_account *process;
	size_t index; // among its process's threads
	uint32_t id, cpu;
	enum thread_state state;
	int64_t counted_until_ns;
	int64_t ran_ns;
	int64_t unbooked_ns; // negative while its samples are ahead of its time
	int64_t ran_at_last_sample_ns, last_period_ns, sampled_at_ns; // 0 before the first sample
};

struct process_account {
	pid_t pid;
	int64_t known_since_ns;
	VEC(struct thread_account *) threads;
	uint32_t main_thread;  // the id that takes time which no thread is known to have used
	int64_t clock_base_ns; // the part of the CPU clock from before the collection, or from
			       // pauses
	int64_t base_read_ns, corrected_ns; // when the clock was read for each purpose
	int64_t least_clock_ns;		    // a reading from before the time that is settled next
	int64_t used_ns;		    // what its threads ran, as corrected by its clock
	int64_t booked_ns;		    // the weight of all that was queued for it
	int64_t used_at_last_settling_ns;
	bool has_escaped; // its pid runs on where it cannot be followed

	bool is_orphan;	     // set at its end: no target will reap it
	int64_t children_ns; // its account of those that it has reaped, as last read

	// Without switch records:
	int64_t settled_ns, fresh_ns;  // when it was last settled, and its samples' weight since
	uint64_t series, fresh_series; // of samples without a break: ever, and since then
	int64_t net_scaled_ns;	       // what scaling has added to its samples
	int64_t used_at_census_ns;
	bool has_fresh_threads; // their own clocks have been read since it was last settled
	bool has_lost_threads;	// some have ended with time that is only in the process's clock
};

// All that the ledger asks of the machine.
struct ledger_clocks {
	int64_t (*now_ns)(void);
	int64_t (*process_cpu_ns)(pid_t pid); // negative once the process is gone
	// Whether the pid is now no process's, or that of one which began after this time.
	bool (*is_reused)(pid_t pid, int64_t known_since_ns);
};

struct ledger {
	struct ledger_clocks clocks;
	struct sample_queue *queue;
	const struct schedule *schedule;
	int64_t interval_ns;
	int64_t clock_lag_ns; // how far a CPU clock may be behind each running thread
	unsigned cpu_count;
	bool sees_kernel, sees_every_thread;
	bool lacks_switches; // though it sees every thread
	bool has_cpu_timers; // which then run on from thread to thread
	bool books_reaped;
	int64_t idle_rest_ns; // between readings of the clock of a process without samples
	struct reaping reaping;
	bool needs_timers; // in its threads, which some may lack
	bool is_paused;
	bool is_losing;	     // samples were dropped since the last settling
	bool lost_a_process; // one went on running where it could not be followed
	int64_t active_since_ns;
	// Totals over all processes:
	int64_t ran_ns, booked_ns, untimed_ns;
	int64_t corrections_ns;	      // that clocks have added to what records and samples say
	int64_t scaled_ns;	      // added to the CPUs' timers' samples, or taken off them
	uint64_t unclocked_processes; // that ended with their time known only from samples
};

void ledger_deinit(struct ledger *ledger);

// A process that began before the collection starts from its present CPU time.
void ledger_open_process(const struct ledger *ledger, struct process_account *process, pid_t pid,
			 bool is_new, int64_t time_ns);
// Its threads must have been closed.
void ledger_close_process(struct ledger *ledger, struct process_account *process, int64_t time_ns);
void ledger_open_thread(struct process_account *process, struct thread_account *thread, uint32_t id,
			int64_t time_ns);
void ledger_close_thread(struct ledger *ledger, struct thread_account *thread, int64_t time_ns);

void ledger_switch(struct ledger *ledger, struct thread_account *thread, bool in, int64_t time_ns);
// For a sampler that has no switch records, but reads the thread's own CPU time.
void ledger_add_run(struct ledger *ledger, struct thread_account *thread, int64_t ran_ns);
// Without switch records: what its own clock has gained, or -1 at the first reading.
void ledger_read_thread(struct ledger *ledger, struct thread_account *thread, int64_t ran_ns);
void ledger_sample(struct ledger *ledger, struct thread_account *thread, int64_t period_ns,
		   int64_t time_ns);
// Books time of the thread's that no sample will explain.
void ledger_book_gap(struct ledger *ledger, struct thread_account *thread, enum reserved_stack why,
		     int64_t amount_ns, int64_t time_ns);

// Without switch records, only what its samples say.
int64_t ledger_ran_ns(struct ledger *ledger, struct thread_account *thread, int64_t time_ns);
// The thread's time so far that nothing has been booked for.
int64_t ledger_unbooked_ns(struct ledger *ledger, struct thread_account *thread, int64_t time_ns);

enum settling {
	SETTLE_ROUTINE, // leaves amounts that the next samples may still explain
	SETTLE_FINAL,	// before a pause or the end
};

// Books a process's unsampled time. Every record up to `now_ns` must have been seen. Returns false
// if the process is gone.
bool ledger_settle(struct ledger *ledger, struct process_account *process, int64_t now_ns,
		   enum settling settling);
// A settling comes late, and must allow that the process ran on meanwhile. Nothing follows the last
// to make up for that, so this reads the clock beforehand.
void ledger_read_ahead(const struct ledger *ledger, struct process_account *process);
// Leaves out of the account whatever the process used during a pause.
void ledger_skip_pause(const struct ledger *ledger, struct process_account *process);
// Books up to `most_ns` of what the CPUs' timers have missed of it by chance; returns how much.
int64_t ledger_book_leftover(struct ledger *ledger, struct process_account *process,
			     int64_t most_ns, int64_t now_ns);
void ledger_book_reaped(struct ledger *ledger, struct children_reading reading, int64_t now_ns);
// Books what a whole run used beyond the sum of its processes: they take time to end. What the
// CPUs' timers have found too much of short ones is taken back.
void ledger_settle_total(struct ledger *ledger, int64_t total_ns, uint32_t thread, int64_t now_ns);
