// Turns what a sampler sees into the trace, whichever sampler it is. It ties the ledger, the
// schedule, the stitcher and the sample queue, which do no I/O, to the machine and to the trace.
#pragma once

#include "collect/os/live_memory.h"
#include "collect/os/usable_cpus.h"
#include "collect/record/census.h"
#include "collect/record/pace.h"
#include "collect/record/parents.h"
#include "collect/record/pause_log.h"
#include "collect/record/stitcher.h"
#include "collect/record/tasks.h"

// Samplers report processes and mappings to `tasks` and running time to `ledger`, in time order.
struct recorder {
	struct trace_writer *trace;
	struct modules modules;
	struct stacks stacks;
	struct walker walker;
	struct walk walk;
	struct stitcher stitcher;
	struct live_memory live; // for whoever walks a live stack, one at a time
	struct sample_queue queue;
	struct pause_log pauses; // those that are sampled
	struct ledger ledger;
	struct tasks tasks;
	struct schedule schedule;
	struct census census;
	struct parents parents;
	bool wants_totals; // the sampler is to write those of its events with the next drain
	struct usable_cpus usable_cpus;
	struct pace pace;
	int64_t settled_ns, swept_ns, window_closed_ns;
	int64_t run_cpu_ns; // set for the pause that ends a run, if the kernel has given its total
	bool has_left_out_events;
	uint64_t earlier_lost_samples; // of the program's earlier runs
	uint64_t thinned_samples;      // left out, with their weight given to others
};

struct raw_sample {
	int64_t time_ns, period_ns;
	uint32_t cpu;
	const uint64_t *kernel_pcs; // innermost first
	size_t kernel_pc_count;
	struct unwind_regs regs; // of the program; none are known for a thread of the kernel's own
	struct stack_memory stack;
	struct reader chain; // the kernel's, by the program's frame pointer; may be empty
	uint32_t event;	     // its id, if the period is a count of one and not CPU time
	// Its pc is that of the event, but the other registers are of a moment later.
	bool is_precise;
};

// It starts paused, and must not move afterwards.
void recorder_init(struct recorder *recorder, struct trace_writer *trace,
		   const struct unwind_arch *arch);
void recorder_deinit(struct recorder *recorder);

void recorder_switch(struct recorder *recorder, struct live_thread *thread, enum run_state state,
		     int64_t time_ns);
// Unwinds the sample; its stack memory is not needed afterwards.
void recorder_sample(struct recorder *recorder, struct live_thread *thread,
		     const struct raw_sample *raw);
// The same in two steps, for a sampler that may learn of more code and walk again.
enum walk_end recorder_walk(struct recorder *recorder, struct live_process *process,
			    const struct raw_sample *raw);
void recorder_add_walked(struct recorder *recorder, struct live_thread *thread,
			 const struct raw_sample *raw, enum walk_end end);

// The rest are called once the sampler has reported everything up to `now_ns`.

// Does the work that is due. Returns how long the next call can wait.
int64_t recorder_tick(struct recorder *recorder, int64_t now_ns);
// Whether a tick at this time will check the ledger against the processes' clocks.
bool recorder_is_due_to_settle(const struct recorder *recorder, int64_t now_ns);
// Hands everything so far to the trace writer.
void recorder_catch_up(struct recorder *recorder, int64_t now_ns);
// Call just before the time of a pause is taken.
void recorder_prepare_pause(struct recorder *recorder);
// Books all time up to now. Until the next resume, time and samples are left out.
void recorder_pause(struct recorder *recorder, int64_t now_ns);
void recorder_resume(struct recorder *recorder, int64_t now_ns);
