#include "analysis/calls/collect/trampolines.h"

#include "base/map.h"
#include "binary/isa/x86.h"

enum {
	RED_ZONE_BYTES = 128,
	WORD = 8,
	ALIGNMENT = 16,
	JMP_REL32 = 0xe9,
	INT3 = 0xcc,
};

// A 32-bit distance in the code whose target is not known until all of it is written.
struct open_distance {
	uint32_t position;
	struct instruction transfer;
};

struct counter_use {
	uint32_t position, counter;
};

struct writer {
	struct trampolines *out;
	const struct code_map *map;
	VEC(struct open_distance) links;
	VEC(struct counter_use) counter_uses;
	// Positions by address:
	struct map copies;	 // of moved instructions that the patch cannot lead to
	struct map after_counts; // for loops back to a head
	struct map before_calls; // for callers of a function without a window
};

#define EMIT(w, ...)                                                                               \
	buffer_append(&(w)->out->code, (const uint8_t[]){__VA_ARGS__},                             \
		      sizeof((const uint8_t[]){__VA_ARGS__}))

void trampolines_deinit(struct trampolines *trampolines)
{
	buffer_deinit(&trampolines->code);
	vec_deinit(&trampolines->fixups);
	vec_deinit(&trampolines->patches);
	vec_deinit(&trampolines->origins);
}

static uint32_t here(const struct writer *w)
{
	return (uint32_t)w->out->code.size;
}

static uint32_t emit_distance(struct writer *w)
{
	EMIT(w, 0, 0, 0, 0);
	return here(w) - sizeof(int32_t);
}

static void set_distance(struct writer *w, uint32_t position, uint32_t target)
{
	uint32_t distance = target - position - sizeof(distance);
	memcpy(w->out->code.data + position, &distance, sizeof(distance));
}

// From here on, a stack walk takes the code for the instruction at this address of the module.
static void stand_at(struct writer *w, uint64_t address, uint32_t pushed_bytes)
{
	vec_push(&w->out->origins, (struct plan_origin){here(w), (uint32_t)address, pushed_bytes});
}

static void emit_jump_back(struct writer *w, uint64_t address)
{
	stand_at(w, address, 0);
	EMIT(w, JMP_REL32);
	vec_push(&w->out->fixups, (struct plan_fixup){(int64_t)address, emit_distance(w)});
}

// The counting routine takes the counter in rax, and keeps all other registers and the flags.
static void emit_count(struct writer *w, const struct window *window)
{
	stand_at(w, window->start, 0);
	EMIT(w, 0x48, 0x8d, 0x64, 0x24, 0x80); // lea -128(%rsp), %rsp
	stand_at(w, window->start, RED_ZONE_BYTES);
	EMIT(w, 0x50); // push %rax
	stand_at(w, window->start, RED_ZONE_BYTES + WORD);
	EMIT(w, 0x48, 0x8d, 0x05); // lea counter(%rip), %rax
	vec_push(&w->counter_uses, (struct counter_use){emit_distance(w), window->counter});
	EMIT(w, 0xff, 0x15); // call *routine(%rip)
	set_distance(w, emit_distance(w), 0);
	EMIT(w, 0x58); // pop %rax
	stand_at(w, window->start, RED_ZONE_BYTES);
	EMIT(w, 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0); // lea 128(%rsp), %rsp
}

// Pushes the address that the call had in the module. The real call before that keeps the CPU's
// stack of returns level, so that one return is mispredicted rather than all that follow.
static void emit_return_address(struct writer *w, const struct instruction *call)
{
	EMIT(w, 0xe8, WORD, 0, 0, 0); // call past the address
	uint32_t slot = here(w);
	vec_push(&w->out->fixups,
		 (struct plan_fixup){(int64_t)call->address + call->size, slot, true});
	EMIT(w, 0, 0, 0, 0, 0, 0, 0, 0);
	stand_at(w, call->address, WORD);
	EMIT(w, 0x48, 0x8d, 0x64, 0x24, WORD); // lea 8(%rsp), %rsp
	stand_at(w, call->address, 0);
	EMIT(w, 0xff, 0x35); // push address(%rip)
	set_distance(w, emit_distance(w), slot);
	stand_at(w, call->address, WORD);
}

static void emit_instruction(struct writer *w, const struct instruction *in)
{
	struct bytes bytes = code_map_bytes(w->map, in->address);
	ZydisDecodedInstruction info;
	x86_decode_briefly(bytes, &info);
	stand_at(w, in->address, 0);
	if (instruction_is_call(in))
		emit_return_address(w, in);
	if (in->flow == FLOW_CALL || instruction_is_direct_jump(in)) {
		if (in->flow == FLOW_BRANCH)
			EMIT(w, 0x0f, 0x80 | (info.opcode & 0xf));
		else
			EMIT(w, JMP_REL32);
		vec_push(&w->links, (struct open_distance){emit_distance(w), *in});
		return;
	}
	uint32_t start = here(w);
	buffer_append(&w->out->code, bytes.data, in->size);
	if (instruction_is_call(in)) // becomes a jump
		w->out->code.data[start + info.raw.modrm.offset] += 2 << 3;
	if (x86_is_rip_relative(&info)) {
		int64_t after_distance = in->size - info.raw.disp.offset - (int64_t)sizeof(int32_t);
		vec_push(&w->out->fixups, (struct plan_fixup){(int64_t)in->target - after_distance,
							      start + info.raw.disp.offset});
	}
}

static void add_patch(struct writer *w, uint64_t address, uint8_t opcode, uint32_t position)
{
	struct plan_patch patch = {(uint32_t)address, position, opcode};
	elf_image_read(&w->map->image, address, patch.before, sizeof(patch.before));
	vec_push(&w->out->patches, patch);
}

static void emit_window(struct writer *w, const struct window *window)
{
	while (here(w) % ALIGNMENT)
		EMIT(w, INT3);
	bool is_empty = window->start == window->end;
	if (is_empty)
		map_put(&w->before_calls, window->start, here(w));
	else
		add_patch(w, window->start, JMP_REL32, here(w));
	if (window->counter != NO_COUNTER) {
		emit_count(w, window);
		if (!is_empty)
			map_put(&w->after_counts, window->start, here(w));
	}
	struct instruction in = {.flow = FLOW_NEXT};
	for (uint64_t at = window->start; at < window->end; at += in.size) {
		in = code_map_decode(w->map, at);
		if (at != window->start)
			map_put(&w->copies, at, here(w));
		emit_instruction(w, &in);
	}
	if (flow_goes_on(in.flow))
		emit_jump_back(w, window->end);
}

// The position that a call or jump must go to in place of its target, or MAP_NONE.
static uint32_t new_target(const struct writer *w, const struct instruction *transfer)
{
	uint32_t copy = map_get(&w->copies, transfer->target);
	if (copy != MAP_NONE)
		return copy;
	return map_get(code_map_is_call(w->map, transfer) ? &w->before_calls : &w->after_counts,
		       transfer->target);
}

static void redirect_transfers(struct writer *w)
{
	vec_for_each(link, &w->links) {
		uint32_t target = new_target(w, &link->transfer);
		if (target != MAP_NONE)
			set_distance(w, link->position, target);
		else
			vec_push(&w->out->fixups,
				 (struct plan_fixup){(int64_t)link->transfer.target,
						     link->position});
	}
	vec_for_each(transfer, &w->map->transfers) {
		if (code_map_marks(w->map, transfer->source) & MARK_MOVED)
			continue;
		struct instruction in = code_map_decode(w->map, transfer->source);
		uint32_t target = new_target(w, &in);
		uint64_t opcode_address = in.address + in.size - PATCH_BYTES;
		if (target != MAP_NONE)
			add_patch(w, opcode_address, *code_map_bytes(w->map, opcode_address).data,
				  target);
	}
}

void trampolines_write(struct trampolines *out, const struct code_map *map,
		       const struct windows *windows, unsigned shard_count)
{
	struct writer w = {out, map};
	stand_at(&w, map->span.start, 0);
	// Room for the address of the counting routine.
	EMIT(&w, 0, 0, 0, 0, 0, 0, 0, 0);
	vec_for_each(window, &windows->all)
		emit_window(&w, window);
	redirect_transfers(&w);
	size_t counters = whole_pages(here(&w));
	vec_for_each(use, &w.counter_uses) {
		size_t page = (size_t)use->counter / COUNTERS_PER_PAGE * shard_count;
		set_distance(&w, use->position,
			     (uint32_t)(counters + page * COUNTER_PAGE_BYTES +
					use->counter % COUNTERS_PER_PAGE * sizeof(uint64_t)));
	}
	vec_deinit(&w.links);
	vec_deinit(&w.counter_uses);
	map_deinit(&w.copies);
	map_deinit(&w.after_counts);
	map_deinit(&w.before_calls);
}
