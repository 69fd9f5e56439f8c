// Follows what the scheduler does with each thread. It writes how many could run at each moment
// and, where waits are recorded, each stretch off the CPU.
#pragma once

#include "base/vec.h"
#include "store/trace/writer.h"

#include <sys/types.h>

enum run_state { RUN_BLOCKED, RUN_PREEMPTED, RUN_RUNNING };

enum { REMEMBERED_BLOCKS = 32 };

// Where a thread waits.
struct wait_place {
	uint32_t stack, object; // the trace's ids, or 0
	bool has_whole_stack;
	bool is_for_collector; // one of Kelvin's libraries waits for an answer
	// From the sample of a switch:
	uint32_t site; // 0 outside any system call
	uint64_t pc, sp;
};

// Zero, with the first two set, is a thread that is blocked.
struct thread_schedule {
	uint32_t id;
	int64_t since_ns;
	enum run_state state;
	uint32_t cpu, left_cpu;		// as of the latest change, and of the one before
	bool continues;			// a piece of this wait has been written
	bool wants_peek, wants_reading; // it is in the list for that
	struct wait_place place, peeked;
	int64_t peeked_ns; // `peeked` holds if the thread was still blocked then; 0 before a peek
	int64_t blocks_ns[REMEMBERED_BLOCKS]; // when it last blocked, as a ring
	uint64_t block_count;
	int64_t asked_ns, answered_ns; // its latest call to the collector
	// Its time waiting for a CPU and its turns on one, when last read:
	int64_t delay_ns;
	uint64_t turns;
	// Without switch records: how long it has seemed ready, and how long it was measured to
	// wait for a CPU and to run.
	int64_t seemed_ready_ns, queued_ns, ran_ns;
	int64_t late_ns; // what came off its waits for that
};

// Zero, with the first set, is ready. It starts paused.
struct schedule {
	struct trace_writer *trace;
	bool records_waits, is_active;
	int64_t active_since_ns;
	int64_t reported_ns; // every change up to this time has come
	uint32_t runnable;
	uint32_t collector_object; // the trace's id, once a call has been answered
	int64_t window_start_ns, counted_until_ns;
	VEC(int64_t) ns_by_runnable;		     // in this window
	double recent_thread_ns, recent_weighted_ns; // halved with each window
};

void schedule_deinit(struct schedule *schedule);

void schedule_change(struct schedule *schedule, struct thread_schedule *thread,
		     enum run_state state, int64_t time_ns);
void schedule_end_thread(struct schedule *schedule, struct thread_schedule *thread,
			 int64_t time_ns);
// Writes the thread's time off the CPU so far, so that the trace has it while it lasts.
void schedule_cut(struct schedule *schedule, struct thread_schedule *thread, int64_t now_ns);
// For a sampler that has no switch records, but reads how long a thread was kept from running.
void schedule_add_preemption(struct schedule *schedule, struct thread_schedule *thread,
			     int64_t length_ns, int64_t now_ns);
// Writes how many threads could run since the last call.
void schedule_close_window(struct schedule *schedule, int64_t now_ns);
// Before a pause, cut every thread and close the window.
void schedule_set_active(struct schedule *schedule, bool is_active, int64_t now_ns);

// How many threads could run beside recent CPU time, on average: for time that has no moment.
uint32_t schedule_recent_runnable(const struct schedule *schedule);
// False only if the thread is known not to have blocked in that time.
bool schedule_may_have_blocked(const struct thread_schedule *thread, int64_t begin_ns,
			       int64_t end_ns);
