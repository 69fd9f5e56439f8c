#include "binary/unwind/walk.h"

#include "base/macros.h"
#include "binary/unwind/derived.h"
#include "binary/unwind/i386.h"
#include "binary/unwind/red_zone.h"
#include "binary/unwind/step.h"

enum {
	CACHED_SITES = 1 << 14,
	SITES_PER_SET = 4,
	// Signal handlers and coroutines change stacks; a walk that keeps going down is in a cycle.
	MOST_STACK_SWITCHES = 16,
	// Nothing has been pushed this near the start of a PLT entry or the end of clone()'s rules.
	STUB_BYTES = 16,
	MOST_BARE_LEAF_BYTES = 4096,
	PREFETCHED_BYTES = 1536,
	CACHE_LINE_BYTES = 64,
};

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

void walker_init(struct walker *walker, const struct unwind_arch *arch)
{
	*walker = (struct walker){arch, xcalloc(CACHED_SITES, sizeof(*walker->cache))};
}

void walker_deinit(struct walker *walker)
{
	free(walker->cache);
}

void walk_deinit(struct walk *walk)
{
	vec_deinit(&walk->frames);
}

// Three return addresses follow no call: the kernel's, to a signal trampoline; a fiber library's,
// to the function or the few instructions that end a fiber; and Go's, to the second instruction of
// the function that ends a goroutine. Returns whether the site is one of them.
static bool recognize_trampoline(struct pc_site *site)
{
	if (site->row.kind == ROW_SIGNAL ||
	    (site->row.kind == ROW_ROOT &&
	     site->address - site->range.start < site->table->arch->instruction_alignment))
		return true;
	// No 32-bit fiber ends so, and a rule that misses a push may well find a function's
	// address.
	if (site->table->arch == &unwind_i386)
		return false;
	struct function_range next;
	unwind_table_find(site->table, site->address + 1, &next);
	if (next.has_rules ? next.start != site->address + 1
			   : !derived_is_dead_end(site->table, site->address + 1))
		return false;
	site->row.kind = ROW_ROOT;
	return true;
}

static struct unwind_row derive_row(const struct pc_site *site)
{
	struct unwind_row row =
		derived_row_at(site->table, site->address + site->is_return, site->is_return);
	row.lowest_slot = 0; // which keeps it from plain steps, since they are not wary
	return row;
}

static void describe_site(const struct code_space *space, struct pc_site *site)
{
	// A call may be its function's last instruction, so look inside it rather than after it.
	uint64_t inside = site->pc - site->is_return;
	int32_t pushed_bytes = 0;
	bool stands_in = space->find_original &&
			 space->find_original(space->context, &inside, &pushed_bytes);
	site->is_mapped = space->locate(space->context, inside, &site->table, &site->address);
	site->call.kind = site->is_mapped ? CALL_OPAQUE : CALL_NONE;
	if (site->table)
		site->row = unwind_table_find(site->table, site->address, &site->range);
	if (site->table && site->table->arch->amend_row)
		site->table->arch->amend_row(site->table, site->address + site->is_return,
					     site->is_return, &site->row);
	if (site->table && site->row.kind == ROW_SIMPLE &&
	    site->row.cfa_register == site->table->arch->sp)
		site->row.cfa_offset += pushed_bytes;
	if (site->table && site->is_return && !stands_in) {
		site->call = call_returning_to(site->table, site->address + 1);
		if ((site->call.kind == CALL_NONE || site->row.kind == ROW_SIGNAL) &&
		    recognize_trampoline(site)) {
			site->call.kind = CALL_OPAQUE;
			inside = site->pc;
		}
	}
	if (site->call.kind == CALL_NONE && site->is_return)
		return;
	site->frame = space->frame_at(space->context, inside);
	if (site->table && site->row.kind == ROW_NONE && !stands_in) {
		site->row = derive_row(site);
		site->is_derived = site->row.kind != ROW_NONE;
	}
}

static inline bool site_is(const struct pc_site *site, uint64_t version, uint64_t pc,
			   bool is_return)
{
	return site->pc == pc && site->version == version && site->is_return == is_return;
}

static __attribute__((noinline)) const struct pc_site *
add_site(struct pc_site *set, const struct code_space *space, uint64_t pc, bool is_return)
{
	memmove(set + 1, set, (SITES_PER_SET - 1) * sizeof(*set));
	*set = (struct pc_site){.pc = pc, .version = space->version, .is_return = is_return};
	describe_site(space, set);
	return set;
}

// Describing a site again costs as much as a whole stack, so those that collide are kept.
static inline const struct pc_site *site_at(struct walker *walker, const struct code_space *space,
					    uint64_t pc, bool is_return)
{
	size_t sets = CACHED_SITES / SITES_PER_SET;
	struct pc_site *set = &walker->cache[hash_u64(pc + space->version) % sets * SITES_PER_SET];
	for (size_t i = 0; i < SITES_PER_SET; i++) {
		if (site_is(&set[i], space->version, pc, is_return))
			return &set[i];
	}
	return add_site(set, space, pc, is_return);
}

// A process can hold both 32-bit and 64-bit code, and the rules of one mean nothing to the other.
static inline bool is_of_other_mode(const struct pc_site *site, const struct unwind_arch *arch)
{
	return site->table && site->table->arch != arch;
}

static bool can_be_caller(const struct pc_site *site, const struct pc_site *callee, bool wary)
{
	if (site->call.kind != CALL_DIRECT || !wary)
		return site->call.kind != CALL_NONE;
	return call_can_reach(site->table, site->call.target,
			      site->table == callee->table ? &callee->range : NULL);
}

// Finishes a caller whose registers a step has given.
static enum walk_end vet_caller(const struct stride *s, enum evaluation stepped, bool wary,
				struct candidate_frame *caller)
{
	if (stepped != EVALUATED)
		return stepped == EVALUATION_LACKS_MEMORY ? WALK_COPY_ENDED : WALK_BAD_FRAME;
	const struct pc_site *callee = &s->walk->site;
	uint64_t *pc = &caller->regs.values[s->arch->pc];
	*pc &= s->arch->address_mask;
	caller->site = *site_at(s->walker, s->space, *pc, !row_interrupts(&callee->row));
	return !is_of_other_mode(&caller->site, s->arch) &&
			       can_be_caller(&caller->site, callee, wary)
		       ? WALK_CONTINUE
		       : WALK_BAD_FRAME;
}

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

static enum walk_end find_caller_without_rules(const struct stride *s,
					       struct candidate_frame *caller)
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
static enum walk_end find_caller_of_dynamic_code(const struct stride *s,
						 struct candidate_frame *caller)
{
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
static enum walk_end find_caller_across_stacks(const struct stride *s,
					       struct candidate_frame *caller)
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
	if (stepped == EVALUATED && is_fiber_bottom(caller->regs.values[s->arch->pc]) &&
	    site->is_return && !wary)
		return WALK_ROOT;
	enum walk_end end = vet_caller(s, stepped, wary, caller);
	if (end != WALK_BAD_FRAME || row_interrupts(&site->row))
		return end;
	// Hand-written rules are often wrong: glibc's __mpn_addmul_1 leaves out its pushes.
	struct unwind_row derived = derive_row(site);
	return find_caller_by_derived(s, &derived, caller) == WALK_CONTINUE ? WALK_CONTINUE : end;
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

// Nearly every step is of one kind: a simple row, a frame that lies wholly inside the copy, and a
// return address that follows a call. This takes such steps in place, as long as they last.
// It is inlined for each size of word, which must be a constant.
static inline __attribute__((always_inline)) void
take_plain_steps(const struct stride *s, int64_t word_bytes, struct walk *walk)
{
	const struct unwind_arch *arch = s->arch;
	const struct stack_memory *memory = s->memory;
	uint64_t *values = walk->regs.values;
	struct unwind_row row = walk->site.row;
	bool has_stepped = false;
	while (row.kind == ROW_SIMPLE && row.lowest_slot && walk->frames.count < WALK_MOST_FRAMES &&
	       regs_know(&walk->regs, row.cfa_register)) {
		uint64_t cfa = values[row.cfa_register] + (uint64_t)row.cfa_offset;
		uint64_t inside = cfa - memory->start, frame_bytes = cfa - values[arch->sp];
		if (inside > memory->copy.size || frame_bytes > inside ||
		    frame_bytes < (uint64_t)(-row.lowest_slot * word_bytes))
			break;
		const uint8_t *frame = memory->copy.data + inside;
		uint64_t pc = load_word(frame + row.slots[0] * word_bytes, word_bytes) &
			      arch->address_mask;
		const struct pc_site *site = site_at(s->walker, s->space, pc, true);
		if (site->call.kind == CALL_NONE || is_of_other_mode(site, arch))
			break;
		// Which registers a function saves cannot be predicted, so this does not branch.
		uint64_t loaded = 0;
		for (size_t i = 0; i < UNWIND_TRACKED; i++) {
			uint64_t *value = &values[arch->tracked[i]];
			const void *sources[] = {value, frame + row.slots[i] * word_bytes};
			*value = load_word(sources[row.slots[i] != 0], word_bytes);
			loaded |= (uint64_t)(row.slots[i] != 0) << arch->tracked[i];
		}
		walk->regs.known = (walk->regs.known & arch->preserved) | loaded;
		values[arch->sp] = cfa;
		vec_push(&walk->frames,
			 (struct walk_frame){pc, cfa + (uint64_t)(row.slots[0] * word_bytes),
					     site->frame});
		row = site->row;
		has_stepped = true;
	}
	if (has_stepped) {
		values[arch->pc] &= arch->address_mask;
		walk->site = *site_at(s->walker, s->space, values[arch->pc], true);
		walk->found_by_frame_pointer = false;
	}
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
		if (!wary && walk->arch->word_bytes == sizeof(uint64_t))
			take_plain_steps(&stride, sizeof(uint64_t), walk);
		else if (!wary)
			take_plain_steps(&stride, sizeof(uint32_t), walk);
		if (walk->frames.count >= WALK_MOST_FRAMES)
			return WALK_TOO_DEEP;
		struct candidate_frame caller;
		caller.is_by_dynamic_row = false;
		enum walk_end end = find_caller(&stride, wary, &caller);
		if (i386_may_miscount_pushes(&walk->site, end))
			end = find_caller_among_pushes(&stride, &caller) ? WALK_CONTINUE
			      : end == WALK_ROOT			 ? WALK_ROOT
									 : WALK_BAD_FRAME;
		if (end == WALK_COPY_ENDED && !walk->site.is_return && !memory->read_beyond)
			return walk_past_red_zone(walker, space, memory, walk);
		if (end != WALK_CONTINUE)
			return end;
		switches += caller.regs.values[sp] <= walk->regs.values[sp];
		if (switches > MOST_STACK_SWITCHES)
			return WALK_BAD_FRAME;
		walk->found_by_frame_pointer =
			walk->site.row.kind == ROW_NONE && !caller.is_by_dynamic_row;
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

bool walk_stopped_in(struct walker *walker, const struct code_space *space, const struct walk *walk,
		     uint64_t return_address)
{
	const struct pc_site *site = site_at(walker, space, return_address, true);
	return site->range.has_rules && site->table == walk->site.table &&
	       site->range.start == walk->site.range.start;
}

enum call_evidence walk_weigh_call(struct walker *walker, const struct code_space *space,
				   const struct walk *walk, uint64_t return_address)
{
	const struct pc_site *site = site_at(walker, space, return_address, true);
	if (site->call.kind != CALL_DIRECT || site->table != walk->site.table ||
	    !walk->site.range.has_rules)
		return CALLS_UNKNOWN;
	return call_jumps_to(site->table, site->call.target, &walk->site.range) ? CALLS_IT
										: CALLS_ANOTHER;
}

bool walker_in_one_function(struct walker *walker, const struct code_space *space, uint64_t pc,
			    uint64_t other_pc)
{
	const struct pc_site *site = site_at(walker, space, pc, false);
	uint64_t other_address = site->address + (other_pc - pc);
	return site->range.has_rules && other_address >= site->range.start &&
	       other_address < site->range.end;
}

bool walker_call_leads_to(struct walker *walker, const struct code_space *space,
			  uint64_t return_address, uint64_t pc)
{
	struct pc_site callee = *site_at(walker, space, pc, false);
	const struct pc_site *caller = site_at(walker, space, return_address, true);
	return caller->call.kind == CALL_DIRECT && can_be_caller(caller, &callee, true);
}

bool walk_fits_precise(struct walker *walker, const struct code_space *space,
		       const struct walk *walk, enum walk_end end, uint64_t precise_pc)
{
	if (end == WALK_BAD_FRAME)
		return false;
	return walk->frames.count < 2 ||
	       walker_call_leads_to(walker, space, walk->frames.items[1].pc, precise_pc);
}
