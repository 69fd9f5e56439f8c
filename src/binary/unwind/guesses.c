// Finds the caller of code whose file gives no rule for that: by the frame pointer, by the link
// register, or by what is known of JIT code.
#include "binary/unwind/i386.h"
#include "binary/unwind/stride.h"

enum {
	// Nothing has been pushed this near the start of a PLT entry or the end of clone()'s rules.
	STUB_BYTES = 16,
	MOST_BARE_LEAF_BYTES = 4096,
};

// How far into the callee its pc would be, if this were its caller. The smaller, the likelier.
static uint64_t distance_from_call(const struct candidate_frame *caller,
				   const struct pc_site *callee)
{
	if (caller->site.call.kind != CALL_DIRECT || caller->site.table != callee->table)
		return STUB_BYTES;
	return callee->address - caller->site.call.target;
}

static bool find_caller_on_entry(const struct stride *s, struct candidate_frame *caller)
{
	enum evaluation stepped =
		step_on_entry(s->arch, s->memory, &s->walk->regs, &caller->regs, &caller->slot);
	return vet_caller(s, stepped, false, caller) == WALK_CONTINUE;
}

// Once a function has made a call, the link register points into that function. So if it points
// outside interrupted code without rules, such as the vDSO or a stub, it is the way back.
static bool find_linked_caller(const struct stride *s, struct candidate_frame *caller)
{
	const struct pc_site *callee = &s->walk->site;
	return s->arch->link && !callee->is_return && find_caller_on_entry(s, caller) &&
	       (caller->site.table != callee->table || caller->site.range.has_rules);
}

// For interrupted code without rules that has pushed nothing: stubs, and leaves in assembly.
static bool find_bare_caller(const struct stride *s, struct candidate_frame *caller)
{
	const struct pc_site *callee = &s->walk->site;
	if (callee->is_return || !callee->table)
		return false;
	if (!find_caller_on_entry(s, caller) || caller->site.call.kind != CALL_DIRECT ||
	    caller->site.table != callee->table ||
	    distance_from_call(caller, callee) > MOST_BARE_LEAF_BYTES)
		return false;
	struct function_range called;
	unwind_table_find(callee->table, caller->site.call.target, &called);
	return called.has_rules ? callee->address - called.end < STUB_BYTES
				: called.start == callee->range.start;
}

// `framed` is the caller that the frame pointer leads to, if any.
static bool has_no_frame(const struct stride *s, const struct candidate_frame *framed,
			 struct candidate_frame *bare)
{
	const struct pc_site *callee = &s->walk->site;
	if (find_linked_caller(s, bare))
		return !framed || bare->site.pc != framed->site.pc;
	if (!find_bare_caller(s, bare))
		return false;
	return !framed || distance_from_call(bare, callee) < distance_from_call(framed, callee) ||
	       (s->arch->link &&
		!starts_frame_between(callee->table, bare->site.call.target, callee->address));
}

enum walk_end find_caller_without_rules(const struct stride *s, struct candidate_frame *caller)
{
	const struct unwind_arch *arch = s->arch;
	const struct walk *walk = s->walk;
	if (!walk->site.is_mapped)
		return WALK_NO_RULE;
	if (walk->found_by_frame_pointer && !walk->regs.values[arch->fp])
		return WALK_ROOT;
	enum evaluation stepped =
		step_by_frame_pointer(arch, s->memory, &walk->regs, &caller->regs, &caller->slot);
	enum walk_end end = vet_caller(s, stepped, true, caller);
	struct candidate_frame bare;
	bool is_bare = has_no_frame(s, end == WALK_CONTINUE ? caller : NULL, &bare);
	if (is_bare)
		*caller = bare;
	else if (end != WALK_CONTINUE)
		return end == WALK_BAD_FRAME ? WALK_NO_RULE : end;
	if (arch == &unwind_i386 && !is_bare)
		i386_undo_realignment(s->memory, &caller->regs);
	if (arch->link)
		step_settle_sp(caller->site.table, &caller->site.row, is_bare, &caller->regs);
	return WALK_CONTINUE;
}

static enum walk_end find_caller_by_dynamic_row(const struct stride *s, enum reach reach,
						struct candidate_frame *caller)
{
	const struct pc_site *site = &s->walk->site;
	struct dynamic_place place = {s->arch, site->pc, site->is_return, s->space->time_ns, reach};
	struct unwind_table *table;
	struct unwind_row row = s->space->find_dynamic_row(s->space->context, &place, &table);
	if (row.kind != ROW_SIMPLE && row.kind != ROW_GENERAL)
		return row.kind == ROW_ROOT ? WALK_ROOT : WALK_NO_RULE;
	enum evaluation stepped =
		step_by_row(table, &row, s->memory, &s->walk->regs, &caller->regs, &caller->slot);
	enum walk_end end = vet_caller(s, stepped, true, caller);
	caller->is_by_dynamic_row = end == WALK_CONTINUE;
	return end == WALK_BAD_FRAME ? WALK_NO_RULE : end;
}

// Most JIT code keeps a frame pointer, so a costly search is left for where that fails. Rules from
// instructions need the very stack pointer, which a callee's frame pointer need not give: HotSpot's
// interpreter adds to its caller's frame.
enum walk_end find_caller_of_dynamic_code(const struct stride *s, struct candidate_frame *caller)
{
	if (s->space->wanted_dynamic_row) {
		*s->space->wanted_dynamic_row = true;
		return WALK_NO_RULE;
	}
	bool is_exact = !s->walk->found_by_frame_pointer;
	enum walk_end end =
		find_caller_by_dynamic_row(s, is_exact ? REACH_NEAR : REACH_NONE, caller);
	if (end == WALK_NO_RULE)
		end = find_caller_without_rules(s, caller);
	return end == WALK_NO_RULE && is_exact ? find_caller_by_dynamic_row(s, REACH_FAR, caller)
					       : end;
}

// The frame pointer is not the function's own if it has yet to set it, or never does. It then leads
// to a call of some other function.
enum walk_end find_caller_across_stacks(const struct stride *s, struct candidate_frame *caller)
{
	enum evaluation stepped =
		step_to_any_stack(s->arch, s->memory, &s->walk->regs, &caller->regs, &caller->slot);
	enum walk_end end = vet_caller(s, stepped, false, caller);
	if (end == WALK_COPY_ENDED)
		return end;
	const struct pc_site *callee = &s->walk->site, *site = &caller->site;
	bool is_its_call = end == WALK_CONTINUE && site->call.kind == CALL_DIRECT &&
			   site->table == callee->table && site->call.target == callee->range.start;
	if (is_its_call && s->arch->link)
		step_settle_sp(site->table, &site->row, false, &caller->regs);
	return is_its_call ? WALK_CONTINUE : WALK_NO_RULE;
}
