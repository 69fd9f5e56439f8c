#include "analysis/waits/collect/wait_stacks.h"

#include "base/file.h"
#include "base/macros.h"
#include "binary/unwind/frame_pointer.h"

// As the names of their files start.
static const char *const waiting_libraries[] = {"libc.so", "libc-2.", "libpthread",
						"libkelvin-interpose.so"};

// These wait for nothing but the collector.
static const char *const connecting_libraries[] = {"libkelvin-counter.so", "libkelvin-itt.so"};

static bool is_in_any(const struct recorder *r, const struct walk_frame *frame,
		      const char *const *libraries, size_t count)
{
	const char *path = r->stacks.frames.items[frame->frame].module->path;
	for (size_t i = 0; i < count; i++) {
		if (path_has_name_start(path, libraries[i]))
			return true;
	}
	return false;
}

// Returns how many of the innermost frames are in those libraries, or 0 if all are.
static size_t walk_wait(struct recorder *r, struct live_process *process,
			const struct unwind_regs *regs, const struct stack_memory *memory,
			bool *is_whole)
{
	struct code_space space = tasks_code_of(process);
	walk_start(&r->walker, &space, regs, &r->walk);
	*is_whole = walk_on(&r->walker, &space, memory, false, &r->walk) == WALK_ROOT ||
		    walk_on_by_prologue(&r->walker, &space, memory, &r->walk);
	for (size_t i = 0; i < r->walk.frames.count; i++) {
		if (!is_in_any(r, &r->walk.frames.items[i], waiting_libraries,
			       COUNT_OF(waiting_libraries)))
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

void wait_stack(struct recorder *r, struct live_process *process, const struct unwind_regs *regs,
		const struct stack_memory *memory, struct wait_place *place)
{
	size_t inside = walk_wait(r, process, regs, memory, &place->has_whole_stack);
	place->stack = stack_from(r, inside ? inside - 1 : 0, place->has_whole_stack);
	place->is_for_collector =
		inside && is_in_any(r, &r->walk.frames.items[inside], connecting_libraries,
				    COUNT_OF(connecting_libraries));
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
	size_t inside = walk_wait(r, process, regs, memory, &is_whole);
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
