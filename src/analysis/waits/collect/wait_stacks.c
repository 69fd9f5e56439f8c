#include "analysis/waits/collect/wait_stacks.h"

#include "analysis/waits/messages.h"
#include "base/file.h"
#include "base/macros.h"
#include "binary/unwind/frame_pointer.h"

enum frame_owner { OWNER_UNKNOWN, OWNER_PROGRAM, OWNER_WAITING, OWNER_CONNECTING };

// As the names of their files start. Those that connect wait for nothing but the collector.
static const struct {
	const char *name;
	enum frame_owner owner;
} libraries[] = {
	{"libc.so", OWNER_WAITING},
	{"libc-2.", OWNER_WAITING},
	{"ld-musl-", OWNER_WAITING},
	{"libpthread", OWNER_WAITING},
	{INTERPOSE_LIBRARY, OWNER_WAITING},
	{"libkelvin-counter.so", OWNER_CONNECTING},
	{"libkelvin-itt.so", OWNER_CONNECTING},
};

// Of a frame of the walk just made. Every switch asks, so the answer is kept.
static enum frame_owner owner_at(struct waits *w, size_t depth)
{
	uint32_t frame = w->recorder->walk.frames.items[depth].frame;
	if (frame >= w->owner_by_frame.count)
		vec_resize(&w->owner_by_frame, (size_t)frame + 1);
	uint8_t *owner = &w->owner_by_frame.items[frame];
	for (size_t i = 0; !*owner && i < COUNT_OF(libraries); i++) {
		if (path_has_name_start(w->recorder->stacks.frames.items[frame].module->path,
					libraries[i].name))
			*owner = libraries[i].owner;
	}
	return *owner = *owner ?: OWNER_PROGRAM;
}

size_t wait_first_frame(const struct waits *w)
{
	const struct recorder *r = w->recorder;
	return r->walk.arch == &unwind_i386 && r->walk.frames.count > 1 &&
	       r->stacks.frames.items[r->walk.frames.items[0].frame].module->type ==
		       TRACE_MODULE_IMAGE;
}

// Returns how many of the innermost frames are in libraries that wait, or 0 if all are.
static size_t walk_wait(struct waits *w, struct live_process *process,
			const struct unwind_regs *regs, const struct stack_memory *memory,
			bool *is_whole)
{
	struct recorder *r = w->recorder;
	struct code_space space = tasks_code_of(process);
	walk_start(&r->walker, &space, regs, &r->walk);
	*is_whole = walk_on(&r->walker, &space, memory, false, &r->walk) == WALK_ROOT ||
		    walk_on_by_prologue(&r->walker, &space, memory, &r->walk);
	for (size_t i = wait_first_frame(w); i < r->walk.frames.count; i++) {
		if (owner_at(w, i) != OWNER_WAITING)
			return i;
	}
	return 0;
}

static uint32_t stack_from(struct recorder *r, size_t first, bool is_whole)
{
	uint32_t stack = is_whole ? STACK_ROOT : STACK_TRUNCATED;
	for (size_t i = r->walk.frames.count; i-- > first;)
		stack = stacks_extend(&r->stacks, stack, &r->walk.frames.items[i].frame, 1);
	return stack;
}

void wait_stack(struct waits *w, struct live_process *process, const struct unwind_regs *regs,
		const struct stack_memory *memory, struct wait_place *place)
{
	size_t inside = walk_wait(w, process, regs, memory, &place->has_whole_stack);
	place->stack = stack_from(w->recorder, MAX(inside ? inside - 1 : 0, wait_first_frame(w)),
				  place->has_whole_stack);
	place->is_for_collector = inside && owner_at(w, inside) == OWNER_CONNECTING;
}

// A function that ends in a call jumps there, and is gone from the stack. If the call that returns
// to this address went to a function of its own module, this gives that function's pc; else 0.
static uint64_t callee_before(struct live_process *process, uint64_t return_address)
{
	struct code_space space = tasks_code_of(process);
	struct unwind_table *table = NULL;
	uint64_t inside = 0;
	if (!space.locate(space.context, return_address - 1, &table, &inside) || !table)
		return 0;
	struct call_instruction call = call_returning_to(table, inside + 1);
	uint8_t first_bytes[STUB_MOST_BYTES];
	if (call.kind != CALL_DIRECT ||
	    !elf_image_read(table->frames.image, call.target, first_bytes, sizeof(first_bytes)) ||
	    table->arch->is_stub(first_bytes))
		return 0;
	return return_address - 1 - inside + call.target;
}

uint32_t release_stack(struct waits *w, struct live_process *process,
		       const struct unwind_regs *regs, const struct stack_memory *memory)
{
	struct recorder *r = w->recorder;
	bool is_whole;
	size_t inside = walk_wait(w, process, regs, memory, &is_whole);
	uint32_t stack = stack_from(r, inside, is_whole);
	if (!inside)
		return stack;
	// Looking reads the file, so the answer is kept.
	const struct walk_frame *caller = &r->walk.frames.items[inside];
	uint32_t holder = map_get(&w->holder_by_caller, caller->frame);
	if (holder == MAP_NONE) {
		struct code_space space = tasks_code_of(process);
		uint64_t pc = callee_before(process, caller->pc);
		holder = pc ? space.frame_at(space.context, pc) : caller->frame;
		map_put(&w->holder_by_caller, caller->frame, holder);
	}
	return holder == caller->frame ? stack : stacks_extend(&r->stacks, stack, &holder, 1);
}
