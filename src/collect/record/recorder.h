// Turns what a sampler sees into the trace, whichever sampler it is.
#pragma once

#include "analysis/waits/collect/run_queue.h"
#include "analysis/waits/collect/sync_objects.h"
#include "analysis/waits/collect/wait_limits.h"
#include "analysis/waits/collect/wait_peek.h"
#include "analysis/waits/collect/wait_switch.h"
#include "collect/os/usable_cpus.h"

// Samplers report processes and mappings to `tasks` and running time to `ledger`, in time order.
struct recorder {
	struct trace_writer *trace;
	struct modules modules;
	struct stacks stacks;
	struct walker walker;
	struct walk walk;
	struct stitcher stitcher;
	struct sample_queue queue;
	struct ledger ledger;
	struct tasks tasks;
	struct schedule schedule;
	struct usable_cpus usable_cpus;
	int64_t settled_ns, swept_ns, window_closed_ns, peeked_ns;
	uint64_t earlier_lost_samples; // of the program's earlier runs

	// Where waits are recorded:
	uint32_t switch_copy_bytes; // of the stack; 0 if switches have no samples
	struct sync_objects objects;
	struct wait_sites sites;
	struct wait_peeks peeks;
	struct run_queue run_queue;
	struct wait_limits wait_limits, written_limits;
	struct map holder_by_caller; // of frames, for release_stack
};

struct raw_sample {
	int64_t time_ns, period_ns;
	uint32_t cpu;
	const uint64_t *kernel_pcs; // innermost first
	size_t kernel_pc_count;
	struct unwind_regs regs; // of the program; none are known for a thread of the kernel's own
	bool is_foreign;	 // 32-bit
	struct stack_memory stack;
	uint32_t event; // its id, if the period is a count of one and not CPU time
};

// It starts paused, and must not move afterwards.
void recorder_init(struct recorder *recorder, struct trace_writer *trace,
		   const struct unwind_arch *arch);
void recorder_deinit(struct recorder *recorder);
// Starts reading the kernel's symbols, for a sampler that will bring kernel frames.
void recorder_expect_kernel(struct recorder *recorder);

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
// Books all time up to now. Until the next resume, time and samples are left out.
void recorder_pause(struct recorder *recorder, int64_t now_ns);
void recorder_resume(struct recorder *recorder, int64_t now_ns);
// Writes `wait_limits`, if they have changed.
void recorder_write_limits(struct recorder *recorder);
