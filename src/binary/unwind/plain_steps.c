// Nearly every step is of one kind: a simple row, a frame that lies wholly in memory that is at
// hand, and a return address that follows a call. This takes such steps in place.
#include "binary/unwind/stride.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum { PREFETCH_AHEAD_BYTES = 1024, TRACKED_FP = 1 };

// Few saved registers are ever needed, so only their places are kept until the steps end.
struct saved_registers {
	const uint8_t *places[UNWIND_TRACKED]; // NULL for one that is unchanged
};

ALWAYS_INLINE void note_saved(struct saved_registers *saved, const struct unwind_row *row,
			      const uint8_t *frame, int64_t word_bytes)
{
	// Which registers a function saves cannot be predicted, so this does not branch.
#pragma GCC unroll 8
	for (size_t i = TRACKED_FP; i < UNWIND_TRACKED; i++) {
		uintptr_t is_saved = -(uintptr_t)(row->slots[i] != 0);
		uintptr_t place = (uintptr_t)(frame + row->slots[i] * word_bytes);
		saved->places[i] = (const uint8_t *)((place & is_saved) |
						     ((uintptr_t)saved->places[i] & ~is_saved));
	}
}

static void load_saved(const struct saved_registers *saved, struct walk *walk)
{
	const struct unwind_arch *arch = walk->arch;
	walk->regs.known &= arch->preserved;
	for (size_t i = TRACKED_FP; i < UNWIND_TRACKED; i++) {
		if (saved->places[i])
			regs_set(&walk->regs, arch->tracked[i],
				 load_word(saved->places[i], arch->word_bytes));
	}
}

// The value that the row's frame address is reckoned from.
ALWAYS_INLINE bool find_base(const struct walk *walk, const struct saved_registers *saved,
			     unsigned number, int64_t word_bytes, uint64_t *base)
{
	const struct unwind_arch *arch = walk->arch;
	if (number == arch->fp && saved->places[TRACKED_FP]) {
		*base = load_word(saved->places[TRACKED_FP], word_bytes);
		return true;
	}
	if ((number != arch->sp && number != arch->fp) || !regs_know(&walk->regs, number))
		return false;
	*base = walk->regs.values[number];
	return true;
}

// The last frame is of a function that called itself. Adds the callers that did so from the same
// place, whose frames are all of one size, and returns the address of the outermost.
ALWAYS_INLINE uint64_t add_recursion(const struct stack_memory *memory, uint64_t cfa,
				     uint64_t frame_bytes, int64_t word_bytes, struct walk *walk)
{
	struct walk_frame frame = vec_last(&walk->frames);
	const uint64_t mask = walk->arch->address_mask;
	const uint8_t *slot = memory->copy.data + (frame.slot - memory->start);
	uint64_t room = memory->copy.size - (cfa - memory->start);
	for (; room >= frame_bytes && walk->frames.count < WALK_MOST_FRAMES; room -= frame_bytes) {
		slot += frame_bytes;
		__builtin_prefetch(slot + 2 * PREFETCH_AHEAD_BYTES);
		if ((load_word(slot, word_bytes) & mask) != frame.pc)
			break;
		frame.slot += frame_bytes;
		cfa += frame_bytes;
		vec_push(&walk->frames, frame);
	}
	return cfa;
}

// It is inlined for each size of word, which must be a constant, as must `wary`.
ALWAYS_INLINE void take_steps(const struct stride *s, const struct stack_memory *memory,
			      int64_t word_bytes, bool wary, struct walk *walk)
{
	const struct unwind_arch *arch = s->arch;
	uint64_t *sp = &walk->regs.values[arch->sp], base, last_pc = 0;
	struct unwind_row row = walk->site.row;
	struct saved_registers saved = {0};
	const size_t count_before = walk->frames.count;
	while (row.kind == ROW_SIMPLE && row.lowest_slot && walk->frames.count < WALK_MOST_FRAMES &&
	       find_base(walk, &saved, row.cfa_register, word_bytes, &base)) {
		uint64_t cfa = base + (uint64_t)row.cfa_offset;
		uint64_t inside = cfa - memory->start, frame_bytes = cfa - *sp;
		if (inside > memory->copy.size || frame_bytes > inside ||
		    frame_bytes < (uint64_t)(-row.lowest_slot * word_bytes))
			break;
		const uint8_t *frame = memory->copy.data + inside;
		__builtin_prefetch(frame + PREFETCH_AHEAD_BYTES);
		int64_t slot_offset = row.slots[0] * word_bytes;
		uint64_t pc = load_word(frame + slot_offset, word_bytes) & arch->address_mask;
		const struct pc_site *site = site_at(s->walker, s->space, pc, true);
		if (site->call.kind == CALL_NONE || site->ends_fiber ||
		    is_of_other_mode(site, arch) ||
		    (wary && !can_be_caller(site, &walk->site, true)))
			break;
		vec_push(&walk->frames,
			 (struct walk_frame){pc, cfa + (uint64_t)slot_offset, site->frame});
		if (pc == last_pc && walk->frames.count > count_before + 1 &&
		    row.cfa_register == arch->sp)
			cfa = add_recursion(memory, cfa, frame_bytes, word_bytes, walk);
		note_saved(&saved, &row, memory->copy.data + (cfa - memory->start), word_bytes);
		*sp = cfa;
		last_pc = pc;
		row = site->row;
		if (wary)
			walk->site = *site;
	}
	if (walk->frames.count == count_before)
		return;
	load_saved(&saved, walk);
	regs_set(&walk->regs, arch->pc, last_pc);
	walk->site = *site_at(s->walker, s->space, last_pc, true);
	walk->found_by_frame_pointer = false;
}

void take_plain_steps(const struct stride *s, bool wary, struct walk *walk)
{
	const struct stack_memory *window = s->memory->window, *at_hand = window ?: s->memory;
	bool is_wide = s->arch->word_bytes == sizeof(uint64_t);
	if (!wary && is_wide)
		take_steps(s, at_hand, sizeof(uint64_t), false, walk);
	else if (!wary)
		take_steps(s, at_hand, sizeof(uint32_t), false, walk);
	// A copy is walked warily only for a few frames, and perhaps beside other walkers.
	else if (window && is_wide)
		take_steps(s, window, sizeof(uint64_t), true, walk);
}
