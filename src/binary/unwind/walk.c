#include "binary/unwind/walk.h"

#include "base/macros.h"
#include "binary/unwind/i386.h"
#include "binary/unwind/red_zone.h"
#include "binary/unwind/stride.h"

enum {
	// Signal handlers and coroutines change stacks; a walk that keeps going down is in a cycle.
	MOST_STACK_SWITCHES = 16,
	PREFETCHED_BYTES = 1536,
	CACHE_LINE_BYTES = 64,
};

void walk_deinit(struct walk *walk)
{
	vec_deinit(&walk->frames);
}

enum walk_end vet_caller(const struct stride *s, enum evaluation stepped, bool wary,
			 struct candidate_frame *caller)
{
	if (stepped != EVALUATED)
		return stepped == EVALUATION_LACKS_MEMORY ? WALK_COPY_ENDED : WALK_BAD_FRAME;
	const struct pc_site *callee = &s->walk->site;
	uint64_t *pc = &caller->regs.values[s->arch->pc];
	*pc &= s->arch->address_mask;
	caller->is_by_dynamic_row = false;
	caller->site = *site_at(s->walker, s->space, *pc, !row_interrupts(&callee->row));
	return !is_of_other_mode(&caller->site, s->arch) &&
			       can_be_caller(&caller->site, callee, wary)
		       ? WALK_CONTINUE
		       : WALK_BAD_FRAME;
}

static enum walk_end find_caller_by_derived(const struct stride *s, const struct unwind_row *row,
					    struct candidate_frame *caller)
{
	if (row->kind != ROW_SIMPLE && row->kind != ROW_GENERAL)
		return WALK_BAD_FRAME;
	return vet_caller(s,
			  step_by_row(s->walk->site.table, row, s->memory, &s->walk->regs,
				      &caller->regs, &caller->slot),
			  true, caller);
}

// Some fiber libraries end a stack with a null return address, and minicoro with this one.
static bool is_fiber_bottom(uint64_t return_address)
{
	return !return_address || return_address == 0xdeaddeaddeaddead;
}

static enum walk_end find_caller(const struct stride *s, bool wary, struct candidate_frame *caller)
{
	const struct pc_site *site = &s->walk->site;
	if (site->row.kind == ROW_ROOT)
		return WALK_ROOT;
	if (site->is_mapped && !site->table && s->space->find_dynamic_row)
		return find_caller_of_dynamic_code(s, caller);
	if (site->row.kind == ROW_NONE)
		return find_caller_without_rules(s, caller);
	if (site->row.kind == ROW_SWITCH)
		return find_caller_across_stacks(s, caller);
	if (site->is_derived) {
		enum walk_end end = find_caller_by_derived(s, &site->row, caller);
		// V8's built-in code pops its arguments and leaves by jumps, which misleads such
		// rows.
		if (end == WALK_BAD_FRAME &&
		    (s->walk->found_by_frame_pointer || site->row.kind == ROW_GENERAL))
			return find_caller_without_rules(s, caller);
		return end == WALK_BAD_FRAME ? WALK_NO_RULE : end;
	}
	enum evaluation stepped = step_by_row(site->table, &site->row, s->memory, &s->walk->regs,
					      &caller->regs, &caller->slot);
	if (site->row.rewrites_frame) {
		enum walk_end end = vet_caller(s, stepped, true, caller);
		return end == WALK_CONTINUE && !is_call_of_unwinder(&caller->site, site)
			       ? WALK_BAD_FRAME
			       : end;
	}
	bool is_bottom = stepped == EVALUATED &&
			 is_fiber_bottom(caller->regs.values[s->arch->pc]) && site->is_return &&
			 !wary;
	enum walk_end end = is_bottom ? WALK_ROOT : vet_caller(s, stepped, wary, caller);
	bool is_doubtful = is_bottom || end == WALK_BAD_FRAME ||
			   (end == WALK_CONTINUE && caller->site.ends_fiber);
	if (!is_doubtful || row_interrupts(&site->row))
		return end;
	// Hand-written rules are often wrong: glibc's __mpn_addmul_1 leaves out its pushes. What
	// they find instead may well be null, or a function's address.
	struct unwind_row derived = derive_row(site);
	struct candidate_frame other;
	if (find_caller_by_derived(s, &derived, &other) != WALK_CONTINUE)
		return end;
	*caller = other;
	return WALK_CONTINUE;
}

static void enter(struct walk *walk, const struct candidate_frame *caller)
{
	walk->regs = caller->regs;
	walk->site = caller->site;
	walk->found_by_chain = false;
	vec_push(&walk->frames,
		 (struct walk_frame){caller->site.pc, caller->slot, caller->site.frame});
}

// The return address is the first word that follows a call which leads here. A pushed register
// could look like that, so the step after it must hold too.
static bool find_caller_among_pushes(const struct stride *s, struct candidate_frame *caller)
{
	for (unsigned pushes = 0; pushes <= I386_MOST_PUSHES; pushes++) {
		enum evaluation stepped = i386_step_over_pushes(s->walk, s->memory, pushes,
								&caller->regs, &caller->slot);
		if (vet_caller(s, stepped, true, caller) != WALK_CONTINUE)
			continue;
		struct walk trial = {s->arch, .regs = caller->regs, .site = caller->site};
		struct stride onward = *s;
		struct candidate_frame next;
		onward.walk = &trial;
		return find_caller(&onward, true, &next) == WALK_CONTINUE;
	}
	return false;
}

static enum walk_end find_caller_in_turn(const struct stride *s, bool wary,
					 struct candidate_frame *caller)
{
	// Nearly every walk ends so, which must not make threads wait for one another.
	if (s->walk->site.row.kind == ROW_ROOT)
		return WALK_ROOT;
	walker_begin_turn(s->walker);
	enum walk_end end = find_caller(s, wary, caller);
	if (i386_may_miscount_pushes(&s->walk->site, end))
		end = find_caller_among_pushes(s, caller) ? WALK_CONTINUE
		      : end == WALK_ROOT		  ? WALK_ROOT
							  : WALK_BAD_FRAME;
	walker_end_turn(s->walker);
	return end;
}

static void take_registers(struct walk *walk, const struct unwind_regs *regs)
{
	const uint8_t *wide = walk->arch->wide_registers;
	walk->regs = *regs;
	if (!wide)
		return;
	walk->regs = (struct unwind_regs){0};
	for (unsigned i = 0; i <= walk->arch->pc; i++) {
		if (regs_know(regs, wide[i]))
			regs_set(&walk->regs, i, (uint32_t)regs->values[wide[i]]);
	}
}

void walk_start(struct walker *walker, const struct code_space *space,
		const struct unwind_regs *regs, struct walk *walk)
{
	walk->frames.count = walk->spare_frames = 0;
	walk->found_by_frame_pointer = walk->found_by_chain = false;
	walk->arch =
		regs->is_32_bit && walker->arch->mode_32 ? walker->arch->mode_32 : walker->arch;
	take_registers(walk, regs);
	walk->site = *site_at(walker, space, walk->regs.values[walk->arch->pc], false);
	vec_push(&walk->frames, (struct walk_frame){walk->site.pc, 0, walk->site.frame});
}

void walk_resume(struct walk *walk, const struct walk *stopped)
{
	walk->frames.count = 0;
	walk->arch = stopped->arch;
	walk->regs = stopped->regs;
	walk->site = stopped->site;
	walk->found_by_frame_pointer = stopped->found_by_frame_pointer;
}

void walk_rewind(struct walk *walk, const struct walk *copy)
{
	walk_resume(walk, copy);
	walk->frames.count = copy->frames.count;
	walk->found_by_chain = copy->found_by_chain;
}

bool walk_enter(struct walker *walker, const struct code_space *space,
		const struct unwind_regs *caller, uint64_t slot, struct walk *walk)
{
	struct candidate_frame frame = {*caller, slot};
	if (vet_caller(&(struct stride){walk->arch, walker, space, .walk = walk}, EVALUATED, true,
		       &frame) != WALK_CONTINUE)
		return false;
	walk->found_by_frame_pointer = false;
	enter(walk, &frame);
	return true;
}

enum walk_end walk_on(struct walker *walker, const struct code_space *space,
		      const struct stack_memory *memory, bool wary, struct walk *walk)
{
	const struct stride stride = {walk->arch, walker, space, memory, walk};
	unsigned sp = walk->arch->sp, switches = 0;
	// The copy was written by another CPU, and each step depends on the one before.
	for (size_t at = 0; at < MIN(memory->copy.size, (size_t)PREFETCHED_BYTES);
	     at += CACHE_LINE_BYTES)
		__builtin_prefetch(memory->copy.data + at);
	for (;;) {
		if (is_of_other_mode(&walk->site, walk->arch))
			return WALK_NO_RULE;
		take_plain_steps(&stride, wary, walk);
		if (walk->frames.count >= WALK_MOST_FRAMES)
			return WALK_TOO_DEEP;
		struct candidate_frame caller;
		enum walk_end end = find_caller_in_turn(&stride, wary, &caller);
		if (end == WALK_COPY_ENDED && !walk->site.is_return && !memory->read_beyond) {
			walker_begin_turn(walker);
			end = walk_past_red_zone(walker, space, memory, walk);
			walker_end_turn(walker);
			return end;
		}
		if (end != WALK_CONTINUE)
			return end;
		switches += caller.regs.values[sp] <= walk->regs.values[sp];
		if (switches > MOST_STACK_SWITCHES)
			return WALK_BAD_FRAME;
		walk->found_by_frame_pointer =
			walk->site.row.kind == ROW_NONE && !caller.is_by_dynamic_row;
		// The frame pointer may be the handler's already.
		wary |= walk->site.row.rewrites_frame;
		enter(walk, &caller);
	}
}

uint64_t walk_frame_address(const struct walk *walk)
{
	const struct unwind_row *row = &walk->site.row;
	if (row->kind != ROW_SIMPLE || !regs_know(&walk->regs, row->cfa_register))
		return 0;
	return walk->regs.values[row->cfa_register] + (uint64_t)row->cfa_offset;
}
