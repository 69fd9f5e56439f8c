#include "binary/unwind/red_zone.h"

#include "base/macros.h"
#include "binary/unwind/step.h"

// Such code aligns its frame to a page at most.
enum { SEARCHED_BYTES = 8192, USER_ADDRESS_BITS = 56 };

struct guess {
	uint64_t sp, word;
	bool was_read;
};

static bool read_guess(void *context, uint64_t address, int64_t word_bytes, uint64_t *word)
{
	(void)word_bytes;
	struct guess *guess = context;
	if (!is_in_red_zone(address, guess->sp))
		return false;
	*word = guess->word;
	return guess->was_read = true;
}

static bool is_called_from(const struct code_space *space, const struct pc_site *callee,
			   uint64_t pc, bool *is_sure)
{
	struct unwind_table *table = NULL;
	uint64_t address;
	// Most words are data, and too large to be a program's addresses.
	if (pc >> USER_ADDRESS_BITS || !space->locate(space->context, pc - 1, &table, &address) ||
	    !table)
		return false;
	struct call_instruction call = call_returning_to(table, address + 1);
	*is_sure = call.kind == CALL_DIRECT && table == callee->table &&
		   call_jumps_to(table, call.target, &callee->range);
	return call.kind != CALL_NONE;
}

// The lost word is mostly a copy of one in a register or in the frame.
static bool is_kept(const struct walk *walk, const struct stack_memory *memory, uint64_t word,
		    size_t frame_bytes)
{
	for (unsigned i = 0; i < UNWIND_REGISTERS; i++) {
		if (regs_know(&walk->regs, i) && walk->regs.values[i] == word)
			return true;
	}
	return memmem(memory->copy.data, frame_bytes, &word, (size_t)walk->arch->word_bytes);
}

enum walk_end walk_past_red_zone(struct walker *walker, const struct code_space *space,
				 const struct stack_memory *memory, struct walk *walk)
{
	const struct walk start = *walk;
	struct guess guess = {memory->start, memory->start};
	const struct stack_memory guessed = {memory->start, memory->copy, read_guess, &guess};
	struct unwind_regs caller;
	uint64_t slot;
	if (start.site.row.kind != ROW_GENERAL ||
	    step_by_row(start.site.table, &start.site.row, &guessed, &start.regs, &caller, &slot) !=
		    EVALUATED ||
	    !guess.was_read)
		return WALK_COPY_ENDED;

	// Frames that have returned leave return addresses too, in the gap that aligning makes.
	size_t word_bytes = (size_t)walk->arch->word_bytes, best_evidence = 0, equals = 0;
	uint64_t slot_from_word = slot - guess.word, best_word = 0;
	for (size_t at = 0; at + word_bytes <= MIN(memory->copy.size, (size_t)SEARCHED_BYTES);
	     at += word_bytes) {
		bool is_sure;
		guess.word = memory->start + at - slot_from_word;
		if (!is_called_from(space, &start.site,
				    load_word(memory->copy.data + at, walk->arch->word_bytes),
				    &is_sure))
			continue;
		size_t evidence = (size_t)is_sure + is_kept(&start, memory, guess.word, at);
		if (evidence < MAX(best_evidence, 1))
			continue;
		enum walk_end end = walk_on(walker, space, &guessed, true, walk);
		bool holds = end == WALK_ROOT || (end == WALK_COPY_ENDED &&
						  walk->frames.count > start.frames.count + 1);
		walk_rewind(walk, &start);
		if (!holds)
			continue;
		equals = evidence == best_evidence ? equals + 1 : 1;
		best_evidence = evidence;
		best_word = guess.word;
	}
	guess.word = best_word;
	return equals == 1 ? walk_on(walker, space, &guessed, true, walk) : WALK_COPY_ENDED;
}
