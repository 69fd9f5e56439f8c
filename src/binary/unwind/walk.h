// Walks a stack. It does no I/O on the target, and says why it stopped.
#pragma once

#include "binary/unwind/calls.h"
#include "binary/unwind/memory.h"

#include <pthread.h>

enum { WALK_MOST_FRAMES = 1 << 16 };

enum walk_end {
	WALK_CONTINUE,
	WALK_ROOT,
	WALK_COPY_ENDED, // it can be resumed with more memory
	WALK_NO_RULE,
	WALK_BAD_FRAME,
	WALK_TOO_DEEP,
};

// How far to look in code without a file for the return that shows a frame.
enum reach { REACH_NONE, REACH_NEAR, REACH_FAR, REACHES };

struct dynamic_place {
	const struct unwind_arch *arch;
	uint64_t pc;
	bool is_return;
	int64_t time_ns;
	enum reach reach;
};

// A process's code, as its owner knows it.
struct code_space {
	// Nonzero, and different for every state of every process's mappings.
	uint64_t version;
	// False if no code is mapped there. The table is NULL for code without an ELF file.
	bool (*locate)(void *context, uint64_t pc, struct unwind_table **table, uint64_t *address);
	// The owner's number for an address, mapped or not.
	uint32_t (*frame_at)(void *context, uint64_t pc);
	void *context;
	// For code that stands in for other code: moves the pc there, and gives the bytes that the
	// stand-in has pushed. False for any other pc. May be NULL.
	bool (*find_original)(void *context, uint64_t *pc, int32_t *pushed_bytes);
	// For mapped code without a table: a row and the table that it is of. Such code may change
	// at any time, so the walker keeps neither. May be NULL.
	struct unwind_row (*find_dynamic_row)(void *context, const struct dynamic_place *place,
					      struct unwind_table **table);
	int64_t time_ns; // of the stack; 0 for the present
	// If it is not NULL, a walk that needs such a row sets it, and stops.
	bool *wanted_dynamic_row;
};

// All that a walk needs to know about one pc.
struct pc_site {
	uint64_t pc, version;
	struct unwind_row row;
	uint32_t frame;
	bool is_return, is_mapped;
	bool is_derived;	      // the row comes from the instructions
	bool ends_fiber;	      // it is a return address only by the looks of the code there
	struct call_instruction call; // that returns here
	struct unwind_table *table;
	uint64_t address;
	struct function_range range;
};

struct walker {
	const struct unwind_arch *arch; // of the CPU, and so of the registers that walks start from
	struct site_cache *cache;
	// Walkers on several threads take this in turns, whenever one needs more than its cache:
	// tables and code spaces learn as they are asked. NULL for a walker that is alone.
	pthread_mutex_t *turns;
	unsigned held_turns;
};

struct walk_frame {
	uint64_t pc;
	uint64_t slot; // where on the stack the pc was found; 0 for a register
	uint32_t frame;
};

struct walk {
	const struct unwind_arch *arch; // the walker's, or its 32-bit mode
	VEC(struct walk_frame) frames;	// innermost first
	size_t spare_frames;		// true callers beyond those, from which no walk can go on
	// Of the last frame:
	struct unwind_regs regs;
	struct pc_site site;
	bool found_by_frame_pointer, found_by_chain;
};

void walker_init(struct walker *walker, const struct unwind_arch *arch);
void walker_deinit(struct walker *walker);
void walk_deinit(struct walk *walk);

// These nest. walk_start and walk_on take turns by themselves; any other call needs one around it.
static inline void walker_begin_turn(struct walker *walker)
{
	if (walker->turns && !walker->held_turns++)
		pthread_mutex_lock(walker->turns);
}

static inline void walker_end_turn(struct walker *walker)
{
	if (walker->turns && !--walker->held_turns)
		pthread_mutex_unlock(walker->turns);
}

// Restarts the walk with one frame, that of the registers.
void walk_start(struct walker *walker, const struct code_space *space,
		const struct unwind_regs *regs, struct walk *walk);
// Restarts the walk with no frames, at the place where another one stopped.
void walk_resume(struct walk *walk, const struct walk *stopped);
// Takes the walk back to where it was when it was copied.
void walk_rewind(struct walk *walk, const struct walk *copy);
// Adds a caller that was found in another way, if its call can reach the last frame.
bool walk_enter(struct walker *walker, const struct code_space *space,
		const struct unwind_regs *caller, uint64_t slot, struct walk *walk);
// Adds callers. Each return address must follow a call; if `wary`, one that can reach its callee.
enum walk_end walk_on(struct walker *walker, const struct code_space *space,
		      const struct stack_memory *memory, bool wary, struct walk *walk);

// The address of the last frame, where a simple row and the registers give it; otherwise 0.
uint64_t walk_frame_address(const struct walk *walk);

// Whether a return address lies in the function where the walk stopped.
bool walk_stopped_in(struct walker *walker, const struct code_space *space, const struct walk *walk,
		     uint64_t return_address);

// What the call before a return address says of the function where the walk stopped.
enum call_evidence {
	CALLS_IT,      // directly, or by direct jumps
	CALLS_ANOTHER, // function of the module, which can at most jump there through a pointer
	CALLS_UNKNOWN,
};
enum call_evidence walk_weigh_call(struct walker *walker, const struct code_space *space,
				   const struct walk *walk, uint64_t return_address);

// A precise sample has the address of its event, but the registers and the stack of a moment later,
// when that function may have returned or made a call. These tell whether the callers are its own.
bool walker_in_one_function(struct walker *walker, const struct code_space *space, uint64_t pc,
			    uint64_t other_pc);
// Whether the call before the return address is direct, and can lead to the pc.
bool walker_call_leads_to(struct walker *walker, const struct code_space *space,
			  uint64_t return_address, uint64_t pc);
bool walk_fits_precise(struct walker *walker, const struct code_space *space,
		       const struct walk *walk, enum walk_end end, uint64_t precise_pc);
