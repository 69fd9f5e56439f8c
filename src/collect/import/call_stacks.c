#include "collect/import/call_stacks.h"

#include <fnmatch.h>

enum return_role { ROLE_UNSEEN, ROLE_CALLER, ROLE_OUTERMOST, ROLE_IMPOSSIBLE };

void call_stacks_deinit(struct call_stacks *c)
{
	walker_deinit(&c->walker);
	walk_deinit(&c->walk);
	vec_deinit(&c->frames);
	vec_deinit(&c->roles);
}

const struct unwind_arch *call_stacks_arch_named(const char *machine)
{
	if (strcmp(machine, "aarch64") == 0)
		return &unwind_aarch64;
	// Each sample says whether its registers are of a 32-bit program.
	bool is_x86 = strcmp(machine, "x86_64") == 0 || fnmatch("i[3-6]86", machine, 0) == 0;
	return is_x86 ? &unwind_x86_64 : NULL;
}

// A module's file is looked for only once an address falls in it.
static const struct mapping *mapping_at(struct call_stacks *c, uint64_t pc)
{
	const struct mapping *mapping = address_space_find(&c->process->space, pc);
	if (mapping)
		recorded_files_find(c->files, mapping->origin.module ?: mapping->module);
	return moved_code_resolve(&c->moved, 0, mapping, pc);
}

static bool locate(void *context, uint64_t pc, struct unwind_table **table, uint64_t *address)
{
	const struct mapping *mapping = mapping_at(context, pc);
	if (mapping && !module_lacks_code(mapping->module) &&
	    elf_image_address_of(&mapping->module->image, pc - mapping->bias, address))
		*table = &mapping->module->table;
	return mapping;
}

static uint32_t frame_at(void *context, uint64_t pc)
{
	struct call_stacks *c = context;
	return stacks_frame_in(c->stacks, mapping_at(c, pc), pc);
}

// A precise address may lie in another function than the chain's first, and nothing here tells.
static void add_kernel_frames(struct call_stacks *c, const struct perf_sample *sample)
{
	struct reader chain = perf_sample_chain(sample, PERF_CONTEXT_KERNEL);
	uint64_t first = reader_le64(&chain);
	vec_push(&c->frames, recorded_kernel_frame(c->kernel, first ?: sample->ip));
	// One less than a return address lies in the call, which may be its function's last.
	for (uint64_t address; (address = reader_le64(&chain));)
		vec_push(&c->frames, recorded_kernel_frame(c->kernel, address - 1));
}

// Returns false, and adds nothing, while the registers are those of a program that an exec
// replaced.
static bool add_innermost(struct call_stacks *c, const struct perf_sample *sample, uint64_t pc)
{
	if (c->frames.count && c->process->is_entering_program && !mapping_at(c, pc))
		return false;
	c->process->is_entering_program = false;
	vec_push(&c->frames, frame_at(c, c->frames.count ? pc : sample->ip ?: pc));
	return true;
}

static enum sample_kind cut_for(struct call_stacks *c, enum stack_lack lack, enum sample_kind kind)
{
	c->lacks |= lack;
	return kind;
}

static struct code_space prepare_walker(struct call_stacks *c)
{
	if (!c->walker.arch)
		walker_init(&c->walker, c->arch);
	return (struct code_space){c->process->space_version, locate, frame_at, c};
}

static bool is_precise_in_program(const struct perf_sample *sample)
{
	return sample->attributes->precise_ip && sample->ip &&
	       sample->mode == PERF_RECORD_MISC_USER;
}

// Whether a chain that was taken at `pc` has the callers of the sample's own address.
static bool chain_fits(struct call_stacks *c, const struct perf_sample *sample, uint64_t pc,
		       struct reader returns)
{
	if (!is_precise_in_program(sample) || sample->ip == pc)
		return true;
	if (!c->arch)
		return false;
	struct code_space space = prepare_walker(c);
	return walker_in_one_function(&c->walker, &space, sample->ip, pc) ||
	       walker_call_leads_to(&c->walker, &space, reader_le64(&returns), sample->ip);
}

static enum sample_kind unwind(struct call_stacks *c, const struct perf_sample *sample,
			       const struct unwind_regs *regs)
{
	if (!add_innermost(c, sample, regs->values[c->arch->pc]))
		return SAMPLE_COMPLETE;
	if (regs_are_foreign(regs, c->arch))
		return cut_for(c, LACKS_UNWINDER, SAMPLE_CUT_FOREIGN);
	struct code_space space = prepare_walker(c);
	struct stack_memory memory = {regs->values[c->arch->sp], sample->stack};
	walk_start(&c->walker, &space, regs, &c->walk);
	enum walk_end end = walk_on(&c->walker, &space, &memory, false, &c->walk);
	if (is_precise_in_program(sample) &&
	    !module_lacks_code(c->stacks->frames.items[c->frames.items[0]].module) &&
	    !walk_fits_precise(&c->walker, &space, &c->walk, end, sample->ip))
		return cut_for(c, LACKS_MOMENT, SAMPLE_CUT_BAD_FRAME);
	vec_for_each(step, &c->walk.frames) {
		if (step != c->walk.frames.items) // add_innermost() has added the first
			vec_push(&c->frames, step->frame);
		// The walker has gone on by the frame pointer, which such code may not keep.
		if (module_lacks_code(c->stacks->frames.items[step->frame].module))
			return cut_for(c, LACKS_FILES, SAMPLE_CUT_NO_RULE);
	}
	bool lacks_memory = end == WALK_COPY_ENDED && sample->stack.size;
	return cut_for(c, lacks_memory ? LACKS_MEMORY : 0, sample_kind_of_walk(end));
}

// What an address in a chain can be, by the code before it: a return address must follow a call.
static enum return_role judge_return(struct call_stacks *c, uint64_t pc)
{
	struct unwind_table *table = NULL;
	uint64_t address;
	if (!locate(c, pc - 1, &table, &address))
		return ROLE_IMPOSSIBLE;
	if (!table)
		return ROLE_CALLER;
	struct function_range range;
	enum row_kind kind = unwind_table_find(table, address, &range).kind;
	if (kind != ROW_SIGNAL && call_returning_to(table, address + 1).kind == CALL_NONE)
		return ROLE_IMPOSSIBLE;
	return kind == ROW_ROOT ? ROLE_OUTERMOST : ROLE_CALLER;
}

// In code without frame pointers the kernel follows any number, so each address is checked.
static enum sample_kind follow_chain(struct call_stacks *c, struct reader returns)
{
	while (returns.left) {
		uint64_t pc = reader_le64(&returns);
		if (!mapping_at(c, pc - 1))
			break;
		uint32_t frame = frame_at(c, pc - 1);
		// Judging decodes instructions, so the verdict is kept for each frame.
		vec_resize(&c->roles, c->stacks->frames.count);
		uint8_t *role = &c->roles.items[frame];
		if (*role == ROLE_UNSEEN)
			*role = judge_return(c, pc);
		if (*role == ROLE_IMPOSSIBLE)
			break;
		vec_push(&c->frames, frame);
		if (*role == ROLE_OUTERMOST)
			return cut_for(c, LACKS_RULES, SAMPLE_COMPLETE);
	}
	return cut_for(c, LACKS_RULES, SAMPLE_CUT_NO_RULE);
}

// The CPU holds the innermost calls that have not returned, and nothing shows whether that is all.
static enum sample_kind follow_branches(struct call_stacks *c, struct reader branches)
{
	while (branches.left) {
		struct reader entry = reader_slice(&branches, sizeof(struct perf_branch_entry));
		uint64_t call = reader_le64(&entry);
		if (!mapping_at(c, call))
			break;
		vec_push(&c->frames, frame_at(c, call));
	}
	return SAMPLE_CUT_COPY;
}

// From the best that the sample has: a copy of the stack, the CPU's record of calls, or a chain.
static enum sample_kind add_user_frames(struct call_stacks *c, const struct perf_sample *sample)
{
	const struct perf_event_attr *attributes = sample->attributes;
	bool has_copies = attributes->sample_type & PERF_SAMPLE_STACK_USER;
	bool has_chains = attributes->sample_type & PERF_SAMPLE_CALLCHAIN &&
			  !attributes->exclude_callchain_user;
	if (has_copies && c->arch) {
		struct unwind_regs regs = {0};
		perf_sample_registers(sample, c->arch, &regs);
		if (regs_know(&regs, c->arch->pc) && regs_know(&regs, c->arch->sp))
			return unwind(c, sample, &regs);
	}
	struct reader chain = perf_sample_chain(sample, PERF_CONTEXT_USER);
	bool has_user_part = chain.left;
	uint64_t pc = reader_le64(&chain);
	if ((has_user_part || !c->frames.count) && !add_innermost(c, sample, pc))
		return SAMPLE_COMPLETE;
	if (has_user_part && sample->branches.left &&
	    attributes->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		return follow_branches(c, sample->branches);
	if (has_user_part && !chain_fits(c, sample, pc, chain))
		return cut_for(c, LACKS_MOMENT, SAMPLE_CUT_BAD_FRAME);
	if (has_user_part)
		return follow_chain(c, chain);
	if (has_copies && sample->registers.left)
		return cut_for(c, LACKS_UNWINDER, SAMPLE_CUT_FOREIGN);
	if (!has_copies && !has_chains)
		return cut_for(c, LACKS_STACKS, SAMPLE_CUT_NO_RULE);
	// A thread of the kernel's own has no more, but a chain that ends in a marker does.
	bool is_kernel_alone =
		perf_sample_chain(sample, PERF_CONTEXT_KERNEL).left + sizeof(uint64_t) ==
		sample->chain.left;
	return is_kernel_alone ? SAMPLE_COMPLETE : SAMPLE_CUT_NO_RULE;
}

void call_stacks_find(struct call_stacks *c, struct recorded_process *process,
		      const struct perf_sample *sample, struct trace_sample *out)
{
	c->process = process;
	c->frames.count = 0;
	const struct mapping *running =
		sample->mode == PERF_RECORD_MISC_USER ? mapping_at(c, sample->ip) : NULL;
	if (running)
		recorded_file_test(running->module, sample->ip - running->bias);
	if (sample->mode == PERF_RECORD_MISC_KERNEL)
		add_kernel_frames(c, sample);
	if (sample->mode == PERF_RECORD_MISC_KERNEL || sample->mode == PERF_RECORD_MISC_USER) {
		out->kind = add_user_frames(c, sample);
	} else { // in a guest or a hypervisor, whose addresses mean nothing here
		vec_push(&c->frames, stacks_frame_in(c->stacks, NULL, sample->ip));
		out->kind = SAMPLE_CUT_FOREIGN;
	}
	out->stack = stacks_extend(c->stacks,
				   out->kind == SAMPLE_COMPLETE ? STACK_ROOT : STACK_TRUNCATED,
				   c->frames.items, c->frames.count);
}
