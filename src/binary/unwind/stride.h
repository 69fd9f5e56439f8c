// One step of a walk, from a site to its caller's. Shared by walk.c and the files that it uses.
#pragma once

#include "binary/unwind/sites.h"
#include "binary/unwind/step.h"

// A possible next frame.
struct candidate_frame {
	struct unwind_regs regs;
	uint64_t slot;
	struct pc_site site;
	bool is_by_dynamic_row;
};

struct stride {
	const struct unwind_arch *arch;
	struct walker *walker;
	const struct code_space *space;
	const struct stack_memory *memory;
	const struct walk *walk;
};

// Finishes a caller whose registers a step has given.
enum walk_end vet_caller(const struct stride *s, enum evaluation stepped, bool wary,
			 struct candidate_frame *caller);

// Takes the usual kind of step for as long as it serves. `walk` is the stride's.
void take_plain_steps(const struct stride *s, bool wary, struct walk *walk);

enum walk_end find_caller_without_rules(const struct stride *s, struct candidate_frame *caller);
enum walk_end find_caller_of_dynamic_code(const struct stride *s, struct candidate_frame *caller);
enum walk_end find_caller_across_stacks(const struct stride *s, struct candidate_frame *caller);
