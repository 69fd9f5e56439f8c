// Chooses the machine code that a result keeps. That of all sampled functions would be most of a
// large program's result, and reports can read the rest from the files: see found_code.h.
#pragma once

#include "finalize/builder.h"
#include "finalize/references.h"
#include "finalize/study.h"

// A routine in which samples fell.
struct code_candidate {
	const struct routine_study *study;
	uint32_t function;
	bool is_needed_whole, was_kept_in_part;
	code_reference_list references;
};

// Zero, with `builder` set, is ready.
struct code_keeper {
	struct code_builder *builder;
	bool keeps_all;
	VEC(struct code_candidate) candidates;
};

void code_keeper_deinit(struct code_keeper *keeper);

// For a file whose frames have been filled in. Whatever the earlier profile kept of its module
// `earlier_module`, which may be NO_INDEX, is kept again.
void code_keeper_add(struct code_keeper *keeper, uint32_t module, const struct file_study *file,
		     const struct profile *earlier, uint32_t earlier_module);
// Once all frames are filled in, and each stream has its own samples.
struct error *code_keeper_finish(struct code_keeper *keeper);
