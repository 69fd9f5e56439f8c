// Gives a sample its stack: from a copy of the stack's memory, a call chain, or the CPU's record of
// calls, whichever it has.
#pragma once

#include "binary/unwind/walk.h"
#include "collect/import/kernel.h"
#include "collect/import/processes.h"
#include "collect/record/moved_code.h"

// What has cut stacks short, or may have left frames out of them.
enum stack_lack {
	LACKS_STACKS = 1,
	LACKS_MEMORY = 2,
	LACKS_FILES = 4,
	LACKS_UNWINDER = 8,
	LACKS_RULES = 16,  // it is a chain of frame pointers
	LACKS_MOMENT = 32, // the address is precise, and the rest is of a moment later
};

struct call_stacks {
	struct stacks *stacks;
	struct recorded_files *files;
	struct recorded_kernel *kernel;
	const struct unwind_arch *arch; // NULL if the recording's CPU has no unwinder
	unsigned lacks;

	struct moved_code moved;
	struct walker walker;
	struct walk walk;
	struct recorded_process *process; // of the sample at hand
	VEC(uint32_t) frames;		  // innermost first
	VEC(uint8_t) roles;		  // by frame, of those in call chains
};

void call_stacks_deinit(struct call_stacks *call_stacks);

// The unwinder for a name that `uname -m` gives; or NULL.
const struct unwind_arch *call_stacks_arch_named(const char *machine);

// Sets the `stack` and `kind` of `out`.
void call_stacks_find(struct call_stacks *call_stacks, struct recorded_process *process,
		      const struct perf_sample *sample, struct trace_sample *out);
