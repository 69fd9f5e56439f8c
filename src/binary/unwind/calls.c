#include "binary/unwind/calls.h"

#include "base/cleanup.h"
#include "base/macros.h"

enum { MOST_SEARCHED_FUNCTIONS = 16, MOST_SEARCHED_BYTES = 1 << 18, SHORT_JUMP_BYTES = 130 };

// A call is kept as the distance to its target; no call leads just before its own end.
enum { KEPT_NONE = -2, KEPT_OPAQUE = -3, KEPT_UNSEEN = -1 };
_Static_assert((uint32_t)KEPT_UNSEEN == MAP_NONE, "a missing key must read as unseen");

static int32_t decode_call(const struct unwind_table *table, uint64_t address)
{
	const struct elf_image *image = table->frames.image;
	uint8_t before[CALL_MOST_BYTES];
	if (!elf_image_read(image, address - sizeof(before), before, sizeof(before)))
		return KEPT_NONE;
	struct call_guess guess = table->arch->call_before(before, address);
	if (guess.may_be_indirect)
		return KEPT_OPAQUE;
	int32_t distance = (int32_t)(guess.target - address);
	if (!guess.may_be_direct || distance == KEPT_UNSEEN ||
	    !elf_image_holds(image, guess.target))
		return KEPT_NONE;
	return distance;
}

struct call_instruction call_returning_to(struct unwind_table *table, uint64_t address)
{
	int32_t kept = (int32_t)map_get(&table->call_by_return, address);
	if (kept == KEPT_UNSEEN) {
		kept = decode_call(table, address);
		map_put(&table->call_by_return, address, (uint32_t)kept);
	}
	if (kept == KEPT_NONE || kept == KEPT_OPAQUE)
		return (struct call_instruction){kept == KEPT_NONE ? CALL_NONE : CALL_OPAQUE};
	return (struct call_instruction){CALL_DIRECT, address + (uint64_t)kept};
}

struct tail_call_search {
	struct unwind_table *table;
	const struct function_range *callee;
	uint64_t targets[MOST_SEARCHED_FUNCTIONS];
	size_t target_count;
	bool trusts_pointers; // to lead anywhere
};

static bool is_stub(const struct unwind_table *table, uint64_t address)
{
	uint8_t bytes[STUB_MOST_BYTES];
	return elf_image_read(table->frames.image, address, bytes, sizeof(bytes)) &&
	       table->arch->is_stub(bytes);
}

// Code without rules has no known bounds in which to look for jumps. If it starts a frame, the walk
// should have met that frame; if not, it may be a dispatcher such as those of V8.
static bool may_dispatch(const struct unwind_table *table, uint64_t address)
{
	uint8_t bytes[STUB_MOST_BYTES];
	return elf_image_read(table->frames.image, address, bytes, sizeof(bytes)) &&
	       !table->arch->starts_frame(bytes);
}

static bool in_range(const struct function_range *range, uint64_t address)
{
	return range && address >= range->start && address < range->end;
}

// A function leaves by a jump only once it has taken its frame down.
static bool frame_is_down(struct unwind_table *table, uint64_t address)
{
	struct function_range range;
	struct unwind_row row = unwind_table_find(table, address, &range);
	struct cfi_rule cfa = {RULE_REGISTER, row.cfa_register, row.cfa_offset};
	if (row.kind == ROW_GENERAL)
		cfa = unwind_table_rules(table, &row)->cfa;
	else if (row.kind != ROW_SIMPLE)
		return false;
	return cfa.kind == RULE_REGISTER && cfa.source == table->arch->sp &&
	       cfa.offset == table->arch->entry_cfa_offset;
}

static void queue_tail_call(struct tail_call_search *search, uint64_t target)
{
	for (size_t i = 0; i < search->target_count; i++) {
		if (search->targets[i] == target)
			return;
	}
	// What only looks like a jump seldom leads to the very start of a function or stub.
	struct function_range range;
	unwind_table_find(search->table, target, &range);
	if (search->target_count < MOST_SEARCHED_FUNCTIONS &&
	    (range.start == target || is_stub(search->table, target)))
		search->targets[search->target_count++] = target;
}

// A compiler puts a function's rare blocks far away, under rules of their own. A jump there keeps
// the frame, and they may end in a tail call.
static void queue_cold_part(struct tail_call_search *search, uint64_t jump, uint64_t target)
{
	struct function_range range;
	struct unwind_row from = unwind_table_find(search->table, jump, &range);
	struct unwind_row to = unwind_table_find(search->table, target, &range);
	if (target - jump + SHORT_JUMP_BYTES > 2 * SHORT_JUMP_BYTES && from.kind == ROW_SIMPLE &&
	    memcmp(&from, &to, offsetof(struct unwind_row, lowest_slot)) == 0)
		queue_tail_call(search, range.start);
}

// Without the sizes of instructions, every byte is tried as the start of a jump, which errs towards
// yes.
static bool jumps_to_callee(struct tail_call_search *search, const struct function_range *function)
{
	struct unwind_table *table = search->table;
	size_t size = MIN(function->end - function->start, (uint64_t)MOST_SEARCHED_BYTES);
	scoped_free uint8_t *code = xmalloc(size);
	if (!elf_image_read(table->frames.image, function->start, code, size))
		return false;
	// The rules of glibc's clone() end before its system call.
	if (search->callee && !search->callee->has_rules && search->callee->start == function->end)
		return true;
	for (size_t at = 0, step; at < size; at += step) {
		uint64_t address = function->start + at, target = 0;
		enum jump_kind jump = table->arch->jump_at(reader_of(code + at, size - at), address,
							   &target, &step);
		if (jump == JUMP_NONE || (jump == JUMP_DIRECT && in_range(function, target)))
			continue;
		if (jump == JUMP_DIRECT && in_range(search->callee, target))
			return true;
		bool is_down = frame_is_down(table, address);
		if (jump == JUMP_DIRECT && is_down)
			queue_tail_call(search, target);
		else if (jump == JUMP_DIRECT)
			queue_cold_part(search, address, target);
		else if (is_down && search->trusts_pointers)
			return true;
	}
	return false;
}

static bool search_callee(struct tail_call_search *search)
{
	for (size_t i = 0; i < search->target_count; i++) {
		struct function_range function;
		uint64_t target = search->targets[i];
		unwind_table_find(search->table, target, &function);
		bool is_opaque = is_stub(search->table, target) ||
				 (!function.has_rules && may_dispatch(search->table, target));
		if (is_opaque ? search->trusts_pointers
			      : function.has_rules && jumps_to_callee(search, &function))
			return true;
	}
	return false;
}

static bool reaches(struct unwind_table *table, uint64_t target,
		    const struct function_range *callee, bool trusts_pointers)
{
	if (in_range(callee, target))
		return true;
	uint64_t pair = map_pair((uint32_t)target, callee ? (uint32_t)callee->end : 0);
	struct map *known = trusts_pointers ? &table->reach_by_pair : &table->jump_by_pair;
	uint32_t answer = map_get(known, pair);
	if (answer == MAP_NONE) {
		answer = search_callee(
			&(struct tail_call_search){table, callee, {target}, 1, trusts_pointers});
		map_put(known, pair, answer);
	}
	return answer;
}

bool call_can_reach(struct unwind_table *table, uint64_t target,
		    const struct function_range *callee)
{
	return reaches(table, target, callee, true);
}

bool call_jumps_to(struct unwind_table *table, uint64_t target, const struct function_range *callee)
{
	return reaches(table, target, callee, false);
}

bool starts_frame_between(const struct unwind_table *table, uint64_t start, uint64_t end)
{
	size_t size = end - start;
	scoped_free uint8_t *code = xcalloc(size + STUB_MOST_BYTES, 1);
	if (!elf_image_read(table->frames.image, start, code, size))
		return true;
	for (size_t at = 0; at < size; at += table->arch->instruction_alignment) {
		if (table->arch->starts_frame(code + at))
			return true;
	}
	return false;
}
