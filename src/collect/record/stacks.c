#include "collect/record/stacks.h"

#include "base/macros.h"

#include <assert.h>

// Past this many, stacks are forgotten and defined afresh, which keeps a long run's memory flat.
enum { MOST_KNOWN_STACKS = 380000 };

static const char *const birth_and_death[] = {
	"ret_from_fork",      "ret_from_fork_asm", "bprm_execve", "load_elf_binary",
	"do_execveat_common", "__x64_sys_execve",  "do_exit",	  "__ia32_compat_sys_execve",
};

void stacks_init(struct stacks *stacks, struct modules *modules)
{
	*stacks = (struct stacks){modules, .last_stack_id = RESERVED_STACKS - 1};
}

void stacks_deinit(struct stacks *stacks)
{
	kernel_symbols_free(stacks->kernel);
	vec_deinit(&stacks->frames);
	vec_deinit(&stacks->free_frames);
	map_deinit(&stacks->frame_by_place);
	known_calls_deinit(&stacks->calls);
	map_deinit(&stacks->written_symbols);
}

// The number of that place, which is `fresh` if it had none.
static uint32_t intern_place(struct stacks *stacks, struct code_module *module, uint64_t offset,
			     uint32_t fresh)
{
	uint32_t frame;
	// Different places with one key take the keys that follow it.
	for (uint64_t key = hash_u64((uintptr_t)module) + offset;
	     (frame = map_intern(&stacks->frame_by_place, key, fresh)) != fresh; key++) {
		const struct known_frame *known = &stacks->frames.items[frame];
		if (known->module == module && known->offset == offset)
			return frame;
	}
	// The frame points to the module, which must not be swept away from now on.
	if (module)
		module->has_frames = true;
	return fresh;
}

uint32_t stacks_frame(struct stacks *stacks, struct code_module *module, uint64_t offset)
{
	bool reuses = stacks->free_frames.count;
	uint32_t fresh = reuses ? vec_last(&stacks->free_frames) : (uint32_t)stacks->frames.count;
	uint32_t frame = intern_place(stacks, module, offset, fresh);
	if (frame == fresh) {
		stacks->free_frames.count -= reuses;
		vec_resize(&stacks->frames, stacks->frames.count + !reuses);
		stacks->frames.items[frame] = (struct known_frame){module, offset};
	}
	stacks->frames.items[frame].is_used = true;
	return frame;
}

void stacks_forget_frames(struct stacks *stacks)
{
	vec_for_each(module, &stacks->modules->all)
		(*module)->has_frames = false;
	map_deinit(&stacks->frame_by_place);
	stacks->free_frames.count = 0;
	for (uint32_t number = (uint32_t)stacks->frames.count; number--;) {
		struct known_frame *frame = &stacks->frames.items[number];
		if (frame->is_used) {
			intern_place(stacks, frame->module, frame->offset, number);
			frame->is_used = false;
		} else {
			*frame = (struct known_frame){0};
			vec_push(&stacks->free_frames, number);
		}
	}
}

void stacks_follow_sweep(struct stacks *stacks)
{
	vec_for_each(frame, &stacks->frames)
		frame->id = 0;
	known_calls_deinit(&stacks->calls);
	map_deinit(&stacks->written_symbols);
	modules_follow_sweep(stacks->modules);
}

uint32_t stacks_frame_in(struct stacks *stacks, const struct mapping *mapping, uint64_t pc)
{
	if (mapping)
		return stacks_frame(stacks, mapping->module, pc - mapping->bias);
	return stacks_frame(stacks,
			    modules_named(stacks->modules, TRACE_MODULE_UNKNOWN, "[Unknown]"), pc);
}

// Put off until the frame is defined, by when the kernel's symbols have been read. Returns the id
// of the module that they place it in.
static uint32_t define_kernel_symbol(struct stacks *stacks, uint64_t address)
{
	struct kernel_symbol symbol;
	bool found = kernel_symbols_find(stacks->kernel, address, &symbol);
	uint32_t module =
		module_id(stacks->modules, modules_named(stacks->modules, TRACE_MODULE_KERNEL,
							 found ? symbol.module : "vmlinux"));
	if (found && map_get(&stacks->written_symbols, symbol.start) == MAP_NONE) {
		map_put(&stacks->written_symbols, symbol.start, module);
		struct trace_symbol record = {module, symbol.start, symbol.size,
					      .name = symbol.name};
		trace_write(stacks->modules->trace,
			    &(struct trace_record){TRACE_SYMBOL, .symbol = record});
	}
	return module;
}

uint32_t stacks_frame_id(struct stacks *stacks, uint32_t number)
{
	assert(number < stacks->frames.count);
	struct known_frame *frame = &stacks->frames.items[number];
	if (frame->id)
		return frame->id;
	uint32_t module = frame->module ? module_id(stacks->modules, frame->module)
					: define_kernel_symbol(stacks, frame->offset);
	frame->id = trace_next_id(stacks->modules->trace, TRACE_FRAME, &stacks->last_frame_id);
	trace_write(
		stacks->modules->trace,
		&(struct trace_record){TRACE_FRAME, .frame = {frame->id, module, frame->offset}});
	return frame->id;
}

uint32_t stacks_extend(struct stacks *stacks, uint32_t parent, const uint32_t *frames, size_t count)
{
	if (stacks->calls.count > MOST_KNOWN_STACKS)
		known_calls_deinit(&stacks->calls);
	while (count--) {
		uint32_t stack = known_calls_get(&stacks->calls, parent, frames[count]);
		if (stack == MAP_NONE) {
			stack = trace_next_id(stacks->modules->trace, TRACE_STACK,
					      &stacks->last_stack_id);
			known_calls_add(&stacks->calls, parent, frames[count], stack);
			uint32_t frame = stacks_frame_id(stacks, frames[count]);
			trace_write(stacks->modules->trace,
				    &(struct trace_record){TRACE_STACK,
							   .stack = {stack, parent, frame}});
		}
		parent = stack;
	}
	return parent;
}

size_t stacks_follow(const struct stacks *stacks, uint32_t *parent, const uint32_t *frames,
		     size_t count)
{
	for (; count; count--) {
		uint32_t stack = known_calls_get(&stacks->calls, *parent, frames[count - 1]);
		if (stack == MAP_NONE)
			break;
		*parent = stack;
	}
	return count;
}

enum sample_kind sample_kind_of_walk(enum walk_end end)
{
	static const enum sample_kind kinds[] = {
		[WALK_ROOT] = SAMPLE_COMPLETE,	       [WALK_COPY_ENDED] = SAMPLE_CUT_COPY,
		[WALK_NO_RULE] = SAMPLE_CUT_NO_RULE,   [WALK_BAD_FRAME] = SAMPLE_CUT_BAD_FRAME,
		[WALK_TOO_DEEP] = SAMPLE_CUT_TOO_DEEP,
	};
	assert(end != WALK_CONTINUE);
	return kinds[end];
}

bool stacks_at_birth_or_death(struct stacks *stacks, const uint32_t *frames, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct kernel_symbol symbol;
		if (!kernel_symbols_find(stacks->kernel, stacks->frames.items[frames[i]].offset,
					 &symbol))
			continue;
		// The compiler adds suffixes such as ".isra.0".
		size_t length = strcspn(symbol.name, ".");
		for (size_t name = 0; name < COUNT_OF(birth_and_death); name++) {
			if (strlen(birth_and_death[name]) == length &&
			    memcmp(birth_and_death[name], symbol.name, length) == 0)
				return true;
		}
	}
	return false;
}
