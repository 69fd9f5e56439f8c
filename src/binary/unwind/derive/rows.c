#include "base/cleanup.h"
#include "base/macros.h"
#include "binary/unwind/derive/study.h"
#include "binary/unwind/derived.h"

#include <dwarf.h>
#include <elf.h>

enum { DEAD_END_BYTES = 32 };

struct derived_rows {
	struct code_study study;
	struct map row_by_place, frame_bytes_by_return;
	VEC(struct unwind_row) rows;
};

void derived_rows_free(struct derived_rows *rows)
{
	if (!rows)
		return;
	code_study_deinit(&rows->study);
	map_deinit(&rows->row_by_place);
	map_deinit(&rows->frame_bytes_by_return);
	vec_deinit(&rows->rows);
	free(rows);
}

// NULL for other machines.
static struct derived_rows *rows_of(struct unwind_table *table)
{
	if (!table->derived && table->arch->machine == EM_X86_64)
		table->derived = xmemdup(
			&(struct derived_rows){{{table->frames.image}, {table->frames.image}}},
			sizeof(struct derived_rows));
	return table->derived;
}

static struct bytes write_expression(const struct formula *formula, struct buffer *out)
{
	buffer_append(out, &(uint8_t){DW_OP_breg0 + formula->base}, 1);
	buffer_sleb(out, formula->offsets[0]);
	for (size_t i = 1; i < formula->terms; i++) {
		buffer_append(out, (uint8_t[]){DW_OP_deref, DW_OP_consts}, 2);
		buffer_sleb(out, formula->offsets[i]);
		buffer_append(out, &(uint8_t){DW_OP_plus}, 1);
	}
	return (struct bytes){out->data, out->size};
}

static struct cfi_rule rule_of_saved(const struct formula *cfa, struct formula saved,
				     uint8_t number, struct buffer *expression)
{
	if (saved.terms == 1 && saved.base == number && !saved.offsets[0])
		return (struct cfi_rule){RULE_SAME};
	// The walk takes a slot below the stack pointer for one that has been popped.
	if (saved.terms < 2 || saved.offsets[saved.terms - 1] ||
	    (saved.base == X86_RSP && saved.terms == 2 && saved.offsets[0] < 0))
		return (struct cfi_rule){RULE_UNDEFINED};
	size_t last = --saved.terms - 1;
	if (saved.base == cfa->base && saved.terms == cfa->terms &&
	    memcmp(saved.offsets, cfa->offsets, last * sizeof(int32_t)) == 0)
		return (struct cfi_rule){RULE_AT_OFFSET, .offset = (int64_t)saved.offsets[last] -
								   cfa->offsets[last]};
	return (struct cfi_rule){RULE_AT_EXPRESSION,
				 .expression = write_expression(&saved, expression)};
}

static struct unwind_row row_of_shape(struct unwind_table *table, const struct frame_shape *shape)
{
	struct formula cfa = shape->return_slot;
	int32_t *last = &cfa.offsets[cfa.terms - 1];
	*last += RETURN_ADDRESS_BYTES;
	struct buffer expressions[SAVED_REGISTERS + 1] = {{0}};
	struct cfi_rules rules = {{RULE_REGISTER, cfa.base, *last}};
	if (cfa.terms > 1)
		rules.cfa = (struct cfi_rule){
			RULE_IS_EXPRESSION,
			.expression = write_expression(&cfa, &expressions[SAVED_REGISTERS])};
	rules.registers[table->arch->pc] =
		(struct cfi_rule){RULE_AT_OFFSET, .offset = -RETURN_ADDRESS_BYTES};
	for (size_t i = 0; i < SAVED_REGISTERS; i++)
		rules.registers[saved_registers[i]] =
			rule_of_saved(&cfa, shape->saved[i], saved_registers[i], &expressions[i]);
	struct unwind_row row = unwind_table_compile(table, &rules, table->arch->pc, false);
	for (size_t i = 0; i < COUNT_OF(expressions); i++)
		buffer_deinit(&expressions[i]);
	return row;
}

// Code that switches stacks, as longjmp() does, also returns by way of another register.
static bool is_usual(const struct formula *slot)
{
	return slot->base == X86_RSP || (slot->base == X86_RBP && slot->terms == 1);
}

static struct unwind_row derive(struct unwind_table *table, struct code_place place)
{
	struct code_study *study = &table->derived->study;
	struct frame_shape by_exits, by_entry;
	if (is_thread_start(study, place))
		return (struct unwind_row){.kind = ROW_ROOT};
	enum finding exits = shape_by_exits(study, place, &by_exits);
	bool has_exits = exits == FOUND_SHAPE;
	if (has_exits && by_exits.doubt != DOUBT_REAL && is_usual(&by_exits.return_slot))
		return row_of_shape(table, &by_exits);
	if (exits == FOUND_SWITCH)
		return (struct unwind_row){.kind = ROW_NONE};
	enum finding entry =
		shape_by_entry(study, place, has_exits ? &by_exits.return_slot : NULL, &by_entry);
	if (entry == FOUND_SHAPE)
		return row_of_shape(table, &by_entry);
	if (entry == FOUND_NOTHING && has_exits)
		return row_of_shape(table, &by_exits);
	return (struct unwind_row){.kind = ROW_NONE};
}

struct unwind_row derived_row_at(struct unwind_table *table, uint64_t address, bool is_return)
{
	struct derived_rows *derived = rows_of(table);
	if (!derived)
		return (struct unwind_row){.kind = ROW_NONE};
	uint32_t index = map_intern(&derived->row_by_place, address << 1 | is_return,
				    (uint32_t)derived->rows.count);
	if (index == derived->rows.count)
		vec_push(&derived->rows, derive(table, (struct code_place){address, is_return}));
	return derived->rows.items[index];
}

struct unwind_row derived_row_in_piece(struct unwind_table *table, const struct elf_image *piece,
				       uint64_t address, bool is_return)
{
	scoped(code_study) struct code_study study = {{piece}, {piece}, .is_piece = true};
	struct frame_shape shape;
	if (piece->machine != EM_X86_64 ||
	    shape_by_exits(&study, (struct code_place){address, is_return}, &shape) !=
		    FOUND_SHAPE ||
	    !is_usual(&shape.return_slot))
		return (struct unwind_row){.kind = ROW_NONE};
	return row_of_shape(table, &shape);
}

static uint32_t measure_frame(struct code_study *study, uint64_t start, struct code_place place)
{
	scoped(explorer) struct explorer explorer = {&study->code};
	struct path path;
	struct frame_shape shape;
	if (explore_to_place(study, start, place, &explorer, &path)) {
		struct value sp = path.registers[X86_RSP];
		return sp.symbol == X86_RSP && !explorer.sp_varies
			       ? RETURN_ADDRESS_BYTES - (uint32_t)sp.offset
			       : 0;
	}
	// No path leads into the cases of a switch.
	const struct formula *slot = &shape.return_slot;
	bool is_fixed = shape_by_exits(study, place, &shape) == FOUND_SHAPE &&
			slot->base == X86_RSP && slot->terms == 1;
	return is_fixed ? RETURN_ADDRESS_BYTES + (uint32_t)slot->offsets[0] : 0;
}

uint32_t derived_frame_bytes(struct unwind_table *table, uint64_t start, uint64_t return_address)
{
	struct derived_rows *derived = rows_of(table);
	if (!derived)
		return 0;
	uint32_t bytes = map_get(&derived->frame_bytes_by_return, return_address);
	if (bytes == MAP_NONE) {
		bytes = measure_frame(&derived->study, start,
				      (struct code_place){return_address, true});
		map_put(&derived->frame_bytes_by_return, return_address, bytes);
	}
	return bytes;
}

bool derived_import_called(struct unwind_table *table, uint64_t return_address,
			   struct slot_target *import)
{
	struct derived_rows *derived = rows_of(table);
	if (!derived)
		return false;
	struct x86_moves call = call_ending_at(&derived->study, return_address);
	return elf_slot_target(&derived->study.slots, slot_of_call(&derived->study, &call), import);
}

bool derived_is_dead_end(struct unwind_table *table, uint64_t address)
{
	struct derived_rows *derived = rows_of(table);
	for (uint64_t at = address; derived && at - address < DEAD_END_BYTES;) {
		struct x86_moves next = decoded_code_at(&derived->study.code, at);
		if (next.flow != FLOW_NEXT && next.flow != FLOW_PADDING && !flow_is_call(next.flow))
			return next.is_halt && at != address;
		at += next.size;
	}
	return false;
}
