// Turns the changes of a thread's state into episodes: each stretch for which it was blocked or
// preempted, and where. It reads no clock and no process.
#pragma once

#include "collect/record/schedule.h"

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
struct off_cpu {
	uint32_t thread;  // the trace's id
	int64_t since_ns; // what came before has been written
	enum run_state state;
	uint32_t cpu;	// as of the latest change
	bool continues; // a piece of this wait has been written
	struct wait_place place, peeked;
	int64_t peeked_ns; // `peeked` holds if the thread was still blocked then; 0 before a peek
	int64_t blocks_ns[REMEMBERED_BLOCKS]; // when it last blocked, as a ring
	uint64_t block_count;
	// Its latest call to the collector, and the object that stands for that.
	int64_t asked_ns, answered_ns;
	uint32_t collector_object;
	// Without switch records: how long it has seemed ready, how long it was measured to wait
	// for a CPU, and what came off its waits for the difference.
	int64_t seemed_ready_ns, queued_ns, late_ns;
};

// What is known of a thread when it is seen.
struct sighting {
	enum run_state state;
	int64_t time_ns;
	uint32_t cpu;
	int64_t ran_ns; // its CPU time so far
};

// These write to the schedule's sink, and leave out the time before it last became active.
void off_cpu_see(const struct schedule *schedule, struct off_cpu *thread,
		 const struct sighting *now);
// Writes the thread's time off the CPU so far, so that the trace has it while it lasts.
void off_cpu_cut(const struct schedule *schedule, struct off_cpu *thread, int64_t now_ns);
// For a sampler that has no switch records, but reads how long a thread was kept from running.
void off_cpu_add_preemption(const struct schedule *schedule, struct off_cpu *thread,
			    int64_t length_ns, int64_t now_ns);

// False only if the thread is known not to have blocked in that time.
bool off_cpu_may_have_blocked(const struct off_cpu *thread, int64_t begin_ns, int64_t end_ns);
