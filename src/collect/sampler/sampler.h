// A source of samples for a recorder: perf_event, a timer's signal, or ptrace.
#pragma once

#include "base/listener.h"
#include "collect/perf/event_plan.h"
#include "collect/record/recorder.h"

#include <poll.h>

struct sampling_plan {
	struct pids roots;
	bool is_launch; // the one root is a child that has yet to execute its program
	bool whole_system, follow_children, start_paused;
	bool needs_switches; // as an analysis that is on does
	bool keeps_switches; // the user wants them recorded all the same
	int64_t interval_ns;
	int64_t asked_interval_ns; // from which that was drawn; 0 in a trial
	uint32_t stack_bytes;	   // 0 leaves it to the sampler
	uint32_t local_ranks;	   // of a job: the collectors that share this host; otherwise 0
	const struct listener *listener;
	struct debug_frame_source debug_frames;
	struct event_plan events;
	uint32_t run;  // only the first measures CPU time
	uint32_t runs; // of the program; 0 means one
};

// A vector, for the macros of base/vec.h.
struct poll_set {
	struct pollfd *items;
	size_t count, capacity;
};

struct sampler {
	const struct sampler_methods *methods;
	const struct sampling_plan *plan;
	struct recorder *recorder;
	// What it has turned out to see:
	bool is_polled;		     // it has no records of switches, and looks at threads in turn
	uint32_t switch_stack_bytes; // in the sample of a switch; 0 if those have none
};

struct sampler_methods {
	void (*set_sampling)(struct sampler *sampler, bool on);
	// Adds the descriptors that call for a drain, and returns how long one can wait without.
	int64_t (*prepare_wait)(struct sampler *sampler, struct poll_set *set);
	// Reports everything that happened up to `now_ns` to the recorder.
	void (*drain)(struct sampler *sampler, int64_t now_ns);
	// Lets go of the targets, and writes its last facts into the trace.
	void (*close)(struct sampler *sampler);
	// Brings a process up to date at once, if it is a target. NULL where a drain does that.
	void (*meet)(struct sampler *sampler, pid_t pid);
};

// The plan must outlive the sampler. Unless it is a launch, sampling starts switched off.
typedef struct error *sampler_opener(const struct sampling_plan *plan, struct recorder *recorder,
				     struct sampler **sampler);

sampler_opener perf_sampler_open;
sampler_opener signal_sampler_open;
sampler_opener ptrace_sampler_open;
