// Holds samples until their stacks and weights are settled, and writes them to the trace in time
// order.
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "base/vec.h"
#include "collect/record/sink.h"

#include <sys/types.h>

// How often the ledger checks weights against the CPU clocks.
#define SETTLING_PERIOD_NS BOOKING_PERIOD_NS

struct queued_sample {
	struct trace_sample sample;  // its stack is that of the callers of `frames`
	pid_t account;		     // the process whose CPU time it books, or 0
	struct cut_point *cut_point; // where the copy ended, or NULL
	uint32_t *frames;	     // innermost first: the kernel's, then the program's
	uint32_t frame_count, kernel_frame_count;
	uint32_t spare_frame_count; // the outermost, which stand in if stitching fails
};

// Of the samples of one process, in a stretch of time that has its end but not its start.
struct scaling {
	pid_t account;
	int64_t after_ns, until_ns;
	double factor;
};

struct sample_queue {
	struct record_sink sink;
	// Whether more may yet be learnt of a sample's stack.
	bool (*awaits_stack)(void *context, const struct queued_sample *entry, int64_t age_ns);
	// Sets its stack and kind for good. Samples come to it once each, in time order.
	void (*settle_stack)(void *context, struct queued_sample *entry);
	void *context;

	VEC(struct queued_sample) waiting; // in time order
	struct map last_stack_by_thread;
	VEC(struct scaling) scalings; // that are yet to be applied
	struct map scaling_by_account;
	uint64_t last_time_ns, written_until_ns;
	bool drops_cpu_time; // in a program's later runs, which are only for events
	uint64_t written_samples, complete_samples;
};

void sample_queue_deinit(struct sample_queue *queue);

// Takes over the frames. A remainder has none: it gets the stack of its thread's last sample.
void sample_queue_push(struct sample_queue *queue, struct queued_sample entry);
// Says that a thread will have no more samples.
void sample_queue_end_thread(struct sample_queue *queue, uint32_t thread);
// Takes up to `amount_ns` off the process's entries since `since_ns`, or earlier ones if those hold
// too little: off placeholders first, then off all samples alike. Returns how much it took. An
// account of 0 stands for all.
int64_t sample_queue_reduce(struct sample_queue *queue, pid_t account, int64_t amount_ns,
			    int64_t since_ns);
// Multiplies the weights of samples. One pass over the queue serves all processes, so it is put off
// until the weights are needed.
void sample_queue_scale(struct sample_queue *queue, struct scaling scaling);
void sample_queue_apply_scalings(struct sample_queue *queue);
// Writes those that need wait no longer; with `all`, decides the rest on what is known so far.
void sample_queue_release(struct sample_queue *queue, int64_t now_ns, bool all);
