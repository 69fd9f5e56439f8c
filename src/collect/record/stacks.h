// Gives frames and stacks their numbers, and defines each in the trace when a sample first has it.
// Live collections and imports both build their stacks here.
#pragma once

#include "binary/unwind/walk.h"
#include "collect/os/kernel_symbols.h"
#include "collect/record/address_space.h"
#include "collect/record/known_calls.h"
#include "collect/record/modules.h"

struct known_frame {
	struct code_module *module; // NULL for the kernel
	uint64_t offset;
	uint32_t id;  // in the trace; 0 until it is defined there
	bool is_used; // since frames were last forgotten
};

struct stacks {
	struct modules *modules;
	struct kernel_symbols *kernel; // NULL if the kernel is not sampled
	VEC(struct known_frame) frames;
	VEC(uint32_t) free_frames;
	struct known_calls calls;
	struct map frame_by_place, written_symbols;
	uint32_t last_frame_id, last_stack_id;
};

void stacks_init(struct stacks *stacks, struct modules *modules);
void stacks_deinit(struct stacks *stacks);

// A number of the collector's own, which costs the trace nothing until a stack has it.
uint32_t stacks_frame(struct stacks *stacks, struct code_module *module, uint64_t offset);
// The same for an address in a mapping, or in unknown code if that is NULL.
uint32_t stacks_frame_in(struct stacks *stacks, const struct mapping *mapping, uint64_t pc);
// The trace's id for such a number.
uint32_t stacks_frame_id(struct stacks *stacks, uint32_t number);
// The trace's id for these frames, innermost first, called from the stack `parent`.
uint32_t stacks_extend(struct stacks *stacks, uint32_t parent, const uint32_t *frames,
		       size_t count);

// Moves `*parent` inwards along these frames for as long as it meets known stacks, and returns how
// many frames are left. It changes nothing, so several threads may call it at once.
size_t stacks_follow(const struct stacks *stacks, uint32_t *parent, const uint32_t *frames,
		     size_t count);

// For a ring buffer, whose trace has been swept: each frame and stack is defined afresh.
void stacks_follow_sweep(struct stacks *stacks);
// Frees the numbers that nobody has asked for since the last call, and lets go of their modules.
void stacks_forget_frames(struct stacks *stacks);

// How far the stack of a walk that ended so can be trusted.
enum sample_kind sample_kind_of_walk(enum walk_end end);

// Whether these kernel frames make or end a process, which then has no stack of its own to walk.
bool stacks_at_birth_or_death(struct stacks *stacks, const uint32_t *frames, size_t count);
