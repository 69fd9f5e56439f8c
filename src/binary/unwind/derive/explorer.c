#include "binary/unwind/derive/explorer.h"

#include "base/macros.h"
#include "binary/isa/x86_fields.h"

enum {
	MOST_DECODED = 1 << 18,
	// About a millisecond. Unrolled assembly has up to ten thousand instructions in a row.
	MOST_WORK = 1 << 19,
	WORK_PER_INSTRUCTION = 16,
	MOST_CASE_DISTANCE = 1 << 16,
	MOST_OFFSET = 1 << 28, // so that a few can be added up
	// rax, rdx, rcx, rsi, rdi and r8 to r11.
	SPOILED_BY_CALLS = 0xf37,
};

static const struct value unknown = {SYMBOL_UNKNOWN};

void decoded_code_deinit(struct decoded_code *code)
{
	map_deinit(&code->by_address);
	vec_deinit(&code->instructions);
}

static struct bytes bytes_at(struct decoded_code *code, uint64_t address)
{
	uint64_t inside = address - code->window_start;
	if (inside >= code->window_bytes || code->window_bytes - inside < LONGEST_INSTRUCTION) {
		// Near the end of its segment, less can be read.
		size_t size = sizeof(code->window);
		while (size && !elf_image_read(code->image, address, code->window, size))
			size = size > LONGEST_INSTRUCTION
				       ? MAX(size / 2, (size_t)LONGEST_INSTRUCTION)
				       : size - 1;
		code->window_start = address;
		code->window_bytes = size;
		inside = 0;
	}
	return (struct bytes){code->window + inside, code->window_bytes - inside};
}

struct x86_moves decoded_code_at(struct decoded_code *code, uint64_t address)
{
	if (code->instructions.count == MOST_DECODED)
		decoded_code_deinit(code);
	uint32_t index = map_intern(&code->by_address, address, (uint32_t)code->instructions.count);
	if (index == code->instructions.count)
		vec_push(&code->instructions, x86_moves_of(address, bytes_at(code, address)));
	return code->instructions.items[index];
}

void explorer_deinit(struct explorer *e)
{
	for (size_t i = 0; i < DOUBTS; i++)
		vec_deinit(&e->waiting[i]);
	map_deinit(&e->arrival_by_address);
	map_deinit(&e->symbol_by_source);
	vec_deinit(&e->arrivals);
	vec_deinit(&e->sources);
	vec_deinit(&e->stores);
}

struct path *explorer_start(struct explorer *e, uint64_t address, enum doubt doubt)
{
	struct path path = {address, .doubt = doubt, .call_sp = unknown};
	for (uint32_t i = 0; i < COUNT_OF(path.registers); i++)
		path.registers[i].symbol = i;
	vec_push(&e->waiting[doubt], path);
	return &vec_last(&e->waiting[doubt]);
}

const struct stored_word *explorer_store_at(struct explorer *e, const struct path *path,
					    struct value address)
{
	for (uint32_t number = path->last_store; number; e->work++) {
		const struct stored_word *store = &e->stores.items[number - 1];
		if (value_equals(store->address, address))
			return store;
		number = store->earlier;
	}
	return NULL;
}

bool explorer_source_of(const struct explorer *e, struct value value, struct value *address)
{
	if (value.symbol < FIRST_MADE_SYMBOL)
		return false;
	*address = e->sources.items[value.symbol - FIRST_MADE_SYMBOL];
	return address->symbol != SYMBOL_UNKNOWN;
}

static struct value plus(struct value value, int32_t offset)
{
	int64_t sum = (int64_t)value.offset + offset;
	return value.symbol == SYMBOL_UNKNOWN || llabs(sum) > MOST_OFFSET
		       ? unknown
		       : (struct value){value.symbol, (int32_t)sum};
}

static struct value load(struct explorer *e, const struct path *path, struct value address)
{
	if (address.symbol == SYMBOL_UNKNOWN)
		return unknown;
	const struct stored_word *stored = explorer_store_at(e, path, address);
	if (stored)
		return stored->value;
	uint32_t index =
		map_intern(&e->symbol_by_source, map_pair(address.symbol, (uint32_t)address.offset),
			   (uint32_t)e->sources.count);
	if (index == e->sources.count)
		vec_push(&e->sources, address);
	return (struct value){FIRST_MADE_SYMBOL + index};
}

// Correct code overwrites no saved register through another pointer, so places with different
// symbols are taken to be different.
static void store(struct explorer *e, struct path *path, struct value address, struct value value)
{
	if (address.symbol == SYMBOL_UNKNOWN)
		return;
	const struct stored_word *stored = explorer_store_at(e, path, address);
	if (stored && value_equals(stored->value, value))
		return;
	vec_push(&e->stores, (struct stored_word){address, value, path->last_store});
	path->last_store = (uint32_t)e->stores.count;
}

static void apply(struct explorer *e, struct path *path, const struct x86_moves *instruction)
{
	struct value *registers = path->registers;
	registers[X86_SCRATCH] = unknown;
	for (size_t i = 0; i < COUNT_OF(instruction->moves); i++) {
		struct move move = instruction->moves[i];
		if (move.kind == MOVE_ADD)
			registers[move.to] = plus(registers[move.from], move.offset);
		else if (move.kind == MOVE_LOAD)
			registers[move.to] = load(e, path, plus(registers[move.from], move.offset));
		else if (move.kind == MOVE_STORE)
			store(e, path, plus(registers[move.to], move.offset), registers[move.from]);
	}
	unsigned spoiled =
		flow_is_call(instruction->flow) ? SPOILED_BY_CALLS : instruction->spoiled;
	for (; spoiled; spoiled &= spoiled - 1)
		registers[__builtin_ctz(spoiled)] = unknown;
	// What is saved on such a stack can still be found again.
	if (registers[X86_RSP].symbol == SYMBOL_UNKNOWN)
		registers[X86_RSP].symbol =
			FIRST_MADE_SYMBOL + (uint32_t)vec_push(&e->sources, unknown);
}

static bool is_first_to_arrive(struct explorer *e, const struct path *path)
{
	uint32_t index =
		map_intern(&e->arrival_by_address, path->address, (uint32_t)e->arrivals.count);
	if (index == e->arrivals.count) {
		vec_push(&e->arrivals, path->registers[X86_RSP]);
		return true;
	}
	e->sp_varies |= !value_equals(e->arrivals.items[index], path->registers[X86_RSP]);
	return false;
}

// One case of a switch is mostly enough to get to a return, and the first needs no bound. Gives 0
// unless the table starts with an address near the jump, or an offset to one.
static uint64_t first_case(const struct explorer *e, const struct path *path)
{
	uint64_t entry;
	if (!path->table || !elf_image_read(e->code->image, path->table, &entry, sizeof(entry)))
		return 0;
	const uint64_t targets[] = {entry, path->table + (uint64_t)(int32_t)entry};
	for (size_t i = 0; i < COUNT_OF(targets); i++) {
		if (targets[i] != path->table && targets[i] - path->address + MOST_CASE_DISTANCE <
							 2 * (uint64_t)MOST_CASE_DISTANCE)
			return targets[i];
	}
	return 0;
}

static void follow_path(struct explorer *e, struct path path)
{
	enum doubt doubt = path.doubt;
	while (!e->is_over && is_first_to_arrive(e, &path)) {
		e->work += WORK_PER_INSTRUCTION;
		e->is_over = e->work > MOST_WORK;
		struct x86_moves next = decoded_code_at(e->code, path.address);
		if (!e->visit(e->context, &path, &next) || next.flow == FLOW_JUMP_SLOT ||
		    next.flow == FLOW_RETURN || next.flow == FLOW_TRAP)
			return;
		path.table = next.table ?: path.table;
		if (next.flow == FLOW_JUMP_COMPUTED) {
			next = (struct x86_moves){first_case(e, &path), .flow = FLOW_JUMP};
			if (!next.target)
				return;
		}
		apply(e, &path, &next);
		if (next.flow == FLOW_BRANCH) {
			vec_push(&e->waiting[path.doubt], path);
			vec_last(&e->waiting[path.doubt]).address = next.target;
		}
		path.address = next.flow == FLOW_JUMP ? next.target : path.address + next.size;
		if (path.doubt != doubt) {
			vec_push(&e->waiting[path.doubt], path);
			return;
		}
	}
}

void explorer_follow(struct explorer *e, enum doubt doubt)
{
	while (e->waiting[doubt].count && !e->is_over)
		follow_path(e, e->waiting[doubt].items[--e->waiting[doubt].count]);
}
