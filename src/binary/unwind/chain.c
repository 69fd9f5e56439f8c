#include "binary/unwind/chain.h"

#include "binary/unwind/aarch64.h"
#include "binary/unwind/derived.h"

// Whether the function saves the frame pointer next to its return address, and points there.
static bool keeps_frame_record(const struct walk *walk)
{
	const struct unwind_arch *arch = walk->arch;
	const struct unwind_row *row = &walk->site.row;
	if (row->kind != ROW_SIMPLE || !row->slots[0] || row->slots[1] != row->slots[0] - 1)
		return false;
	if (row->cfa_register == arch->fp)
		return row->cfa_offset == -row->slots[1] * arch->word_bytes;
	// On aarch64 the rules go by the stack pointer all the same.
	const struct pc_site *site = &walk->site;
	return arch->link && row->cfa_register == arch->sp &&
	       aarch64_sets_frame_pointer(site->table, site->range.start, site->address);
}

// Skips the links that lie in the copy, up to the one at `record`.
static bool skip_to_record(const struct unwind_arch *arch, const struct stack_memory *memory,
			   uint64_t fp, uint64_t record, struct reader *chain)
{
	for (reader_le64(chain); chain->left && fp != record; reader_le64(chain)) {
		if (!stack_read(memory, fp, arch->word_bytes, &fp))
			return false;
	}
	return chain->left;
}

// The chain has no stack addresses, so they come from the frames' sizes. 0 if it is not known.
static uint64_t frame_address(const struct walk *walk)
{
	const struct pc_site *site = &walk->site;
	if (walk_frame_address(walk))
		return walk_frame_address(walk);
	if (!regs_know(&walk->regs, walk->arch->sp) || !site->range.has_rules)
		return 0;
	uint32_t bytes = derived_frame_bytes(site->table, site->range.start, site->address + 1);
	return bytes ? walk->regs.values[walk->arch->sp] + bytes : 0;
}

enum walk_end walk_on_by_chain(struct walker *walker, const struct code_space *space,
			       const struct stack_memory *memory, uint64_t fp, struct reader chain,
			       struct walk *walk)
{
	const struct unwind_arch *arch = walk->arch;
	const struct walk start = *walk;
	if (!keeps_frame_record(walk) || !regs_know(&walk->regs, arch->fp) ||
	    walk->regs.values[arch->fp] !=
		    frame_address(walk) + (uint64_t)(walk->site.row.slots[1] * arch->word_bytes) ||
	    !skip_to_record(arch, memory, fp & arch->address_mask, walk->regs.values[arch->fp],
			    &chain))
		return WALK_COPY_ENDED;
	while (chain.left && keeps_frame_record(walk)) {
		uint64_t cfa = frame_address(walk);
		uint64_t slot = cfa + (uint64_t)(walk->site.row.slots[0] * arch->word_bytes);
		struct unwind_regs caller = {0};
		regs_set(&caller, arch->pc, reader_le64(&chain));
		if (cfa)
			regs_set(&caller, arch->sp, cfa);
		if (!walk_enter(walker, space, &caller, cfa ? slot : 0, walk))
			break;
		walk->found_by_chain = true;
	}
	if (walk->site.row.kind == ROW_ROOT)
		return WALK_ROOT;
	// Nobody could go on from a realigned frame, such as a 32-bit main's, without its
	// registers.
	if (!regs_know(&walk->regs, arch->sp) || walk->site.row.kind == ROW_GENERAL) {
		size_t chained = walk->frames.count - start.frames.count;
		walk_rewind(walk, &start);
		walk->spare_frames = chained;
	}
	return WALK_COPY_ENDED;
}
