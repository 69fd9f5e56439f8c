#include "binary/unwind/table.h"

#include "base/macros.h"
#include "binary/unwind/derived.h"
#include "binary/unwind/go_rows.h"

enum {
	// The dynamic loader's entry point has no rules in glibc 2.36 and earlier.
	ENTRY_STUB_MOST_BYTES = 128,
	// A general row takes a kilobyte; real modules have under a thousand distinct ones.
	MOST_GENERAL_RULES = 1 << 14,
};

struct fde_compilation {
	struct unwind_table *table;
	const struct fde *fde;
};

void unwind_table_init(struct unwind_table *table, const struct unwind_arch *arch,
		       const struct elf_image *image)
{
	*table = (struct unwind_table){.arch = arch, .frames.image = image, .go.image = image};
}

void unwind_table_deinit(struct unwind_table *table)
{
	eh_frame_deinit(&table->frames);
	go_table_deinit(&table->go);
	debug_frame_deinit(&table->debug);
	map_deinit(&table->function_by_entry);
	map_deinit(&table->function_by_debug_entry);
	map_deinit(&table->function_by_go_index);
	vec_deinit(&table->functions);
	vec_deinit(&table->rows);
	intern_pool_deinit(&table->general_rules);
	intern_pool_deinit(&table->expressions);
	map_deinit(&table->call_by_return);
	map_deinit(&table->reach_by_pair);
	map_deinit(&table->jump_by_pair);
	derived_rows_free(table->derived);
}

static bool fit_slot(const struct cfi_rule *rule, int64_t word_bytes, int8_t *slot)
{
	int64_t words = rule->kind == RULE_AT_OFFSET ? rule->offset / word_bytes : 0;
	*slot = (int8_t)words;
	return rule->kind == RULE_SAME || (words && *slot * word_bytes == rule->offset);
}

// Rules for registers that calls do not preserve are dropped: no caller's rules depend on them.
static bool fit_simple_row(const struct unwind_arch *arch, const struct cfi_rules *rules,
			   struct unwind_row *row)
{
	*row = (struct unwind_row){.cfa_offset = (int32_t)rules->cfa.offset,
				   .kind = ROW_SIMPLE,
				   .cfa_register = (uint8_t)rules->cfa.source};
	if (rules->cfa.kind != RULE_REGISTER || rules->cfa.source >= UNWIND_REGISTERS ||
	    row->cfa_offset != rules->cfa.offset || rules->registers[arch->sp].kind != RULE_SAME)
		return false;
	const struct cfi_rule *pc = &rules->registers[arch->pc];
	bool is_in_link = arch->link && pc->kind == RULE_REGISTER && pc->source == arch->link;
	bool all_below = !is_in_link;
	for (size_t i = is_in_link; i < UNWIND_TRACKED; i++) {
		if (!fit_slot(&rules->registers[arch->tracked[i]], arch->word_bytes,
			      &row->slots[i]))
			return false;
		all_below &= row->slots[i] <= 0;
		if (!all_below || row->slots[i] < row->lowest_slot)
			row->lowest_slot = (int8_t)(all_below * row->slots[i]);
	}
	return is_in_link || row->slots[0] != 0;
}

static void keep_expression(struct unwind_table *table, struct cfi_rule *rule)
{
	struct bytes *expression = &rule->expression;
	if (!expression->data)
		return;
	uint32_t kept = intern_bytes(&table->expressions, expression->data, expression->size);
	expression->data = (const uint8_t *)table->expressions.entries.items[kept].bytes;
}

// Up to 2.19, glibc waits for a lock in a stub that is jumped to and jumps back. Its rules work out
// that place from the stub's own pc.
static bool is_jumped_to(const struct unwind_arch *arch, const struct cfi_rules *rules)
{
	enum { DW_OP_BREG0 = 0x70 };
	const struct cfi_rule *pc = &rules->registers[arch->pc];
	return pc->kind == RULE_IS_EXPRESSION && pc->expression.size &&
	       pc->expression.data[0] == DW_OP_BREG0 + arch->pc;
}

static struct unwind_row compile_row(struct unwind_table *table, const struct cfi_rules *rules,
				     bool is_signal_frame)
{
	struct unwind_row row;
	if (rules->registers[table->arch->pc].kind == RULE_UNDEFINED)
		return (struct unwind_row){.kind = ROW_ROOT};
	if (!is_signal_frame && fit_simple_row(table->arch, rules, &row))
		return row;
	if (table->general_rules.entries.count >= MOST_GENERAL_RULES)
		return (struct unwind_row){.kind = ROW_NONE};
	struct cfi_rules kept = *rules;
	keep_expression(table, &kept.cfa);
	for (size_t i = 0; i < UNWIND_REGISTERS; i++)
		keep_expression(table, &kept.registers[i]);
	return (struct unwind_row){.rules =
					   intern_bytes(&table->general_rules, &kept, sizeof(kept)),
				   .kind = is_signal_frame		      ? ROW_SIGNAL
					   : is_jumped_to(table->arch, rules) ? ROW_INJECTED
									      : ROW_GENERAL};
}

struct unwind_row unwind_table_compile(struct unwind_table *table, const struct cfi_rules *rules,
				       uint64_t return_register, bool is_signal_frame)
{
	const struct unwind_arch *arch = table->arch;
	if (return_register == arch->pc)
		return compile_row(table, rules, is_signal_frame);
	if (!arch->link || return_register >= UNWIND_REGISTERS)
		return (struct unwind_row){.kind = ROW_NONE};
	struct cfi_rules moved = *rules;
	struct cfi_rule *pc = &moved.registers[arch->pc];
	*pc = rules->registers[return_register];
	if (pc->kind == RULE_SAME)
		*pc = (struct cfi_rule){RULE_REGISTER, (uint32_t)return_register};
	moved.registers[return_register] = (struct cfi_rule){RULE_SAME};
	return compile_row(table, &moved, is_signal_frame);
}

static void add_row(void *context, uint64_t address, const struct cfi_rules *rules)
{
	const struct fde_compilation *c = context;
	struct unwind_row row = unwind_table_compile(c->table, rules, c->fde->return_register,
						     c->fde->is_signal_frame);
	// It saves every register that calls preserve, and also the one that carries the exception.
	const uint8_t *tracked = c->table->arch->tracked;
	row.rewrites_frame = !c->fde->is_signal_frame &&
			     rules->registers[0].kind == RULE_AT_OFFSET &&
			     rules->registers[tracked[2]].kind == RULE_AT_OFFSET &&
			     rules->registers[tracked[UNWIND_TRACKED - 1]].kind == RULE_AT_OFFSET;
	if (row.rewrites_frame)
		row.lowest_slot = 0; // which keeps it from plain steps
	vec_push(&c->table->rows, (struct placed_row){(uint32_t)(address - c->fde->start), row});
}

// A malformed entry, or NULL, gives a function of no size.
static struct compiled_function compile_function(struct unwind_table *table, const struct fde *fde,
						 uint64_t start)
{
	size_t first_row = table->rows.count;
	if (fde && fde->end - fde->start <= UINT32_MAX &&
	    (table->arch->link || fde->return_register == table->arch->pc) &&
	    cfi_run(fde, add_row, &(struct fde_compilation){table, fde}))
		return (struct compiled_function){fde->start, fde->end, (uint32_t)first_row,
						  (uint32_t)(table->rows.count - first_row)};
	table->rows.count = first_row;
	return (struct compiled_function){start, start};
}

static struct compiled_function function_of(struct unwind_table *table, size_t entry)
{
	uint32_t index =
		map_intern(&table->function_by_entry, entry, (uint32_t)table->functions.count);
	struct fde fde;
	if (index == table->functions.count)
		vec_push(&table->functions,
			 compile_function(table,
					  eh_frame_get(&table->frames, entry, &fde) ? &fde : NULL,
					  eh_frame_start_of(&table->frames, entry)));
	return table->functions.items[index];
}

static void read_debug_frame(struct unwind_table *table)
{
	const struct elf_image *image = table->frames.image;
	table->has_read_debug = true;
	if (table->read_debug)
		table->read_debug(table->owner, &table->debug.section);
	else
		elf_image_read_section(image, ".debug_frame", false, DEBUG_FRAME_MOST_BYTES,
				       &table->debug.section);
	debug_frame_index(&table->debug, image);
}

// The last that starts at or before the address, or one of no size. Narrows the gap around it.
static struct compiled_function debug_function_at(struct unwind_table *table, uint64_t address,
						  struct function_range *gap)
{
	if (!table->has_read_debug)
		read_debug_frame(table);
	const struct debug_frame *debug = &table->debug;
	size_t next = vec_count_at_most(&debug->entries, start, address);
	if (next < debug->entries.count)
		gap->end = MIN(gap->end, debug->entries.items[next].start);
	if (!next)
		return (struct compiled_function){0};
	uint32_t index =
		map_intern(&table->function_by_debug_entry, next, (uint32_t)table->functions.count);
	struct fde fde;
	if (index == table->functions.count)
		vec_push(&table->functions,
			 compile_function(table,
					  debug_frame_get(debug, next - 1, &fde) ? &fde : NULL,
					  debug->entries.items[next - 1].start));
	gap->start = MAX(gap->start, table->functions.items[index].end);
	return table->functions.items[index];
}

// Of no size if there is none.
static struct compiled_function go_function_at(struct unwind_table *table, uint64_t address)
{
	size_t entry;
	if (!go_table_find(&table->go, address, &entry))
		return (struct compiled_function){0};
	uint32_t index =
		map_intern(&table->function_by_go_index, entry, (uint32_t)table->functions.count);
	if (index == table->functions.count)
		vec_push(&table->functions, compile_go_function(table, entry));
	return table->functions.items[index];
}

static bool covers(struct compiled_function function, uint64_t address)
{
	return address >= function.start && address < function.end;
}

struct unwind_row unwind_table_find(struct unwind_table *table, uint64_t address,
				    struct function_range *range)
{
	size_t next = eh_frame_count_up_to(&table->frames, address);
	struct compiled_function function = {0};
	if (next)
		function = function_of(table, next - 1);
	bool is_last = next == eh_frame_count(&table->frames);
	*range = (struct function_range){
		function.end, is_last ? UINT64_MAX : eh_frame_start_of(&table->frames, next)};
	if (!covers(function, address))
		function = go_function_at(table, address);
	if (!covers(function, address))
		function = debug_function_at(table, address, range);
	if (covers(function, address)) {
		*range = (struct function_range){function.start, function.end, true};
		VEC(const struct placed_row) rows = {table->rows.items + function.first_row,
						     function.row_count};
		vec_prefetch(&rows);
		return rows.items[vec_count_at_most(&rows, offset, address - function.start) - 1]
			.row;
	}

	uint64_t entry = table->frames.image->entry;
	bool in_entry_stub =
		entry && entry >= range->start && address - entry < ENTRY_STUB_MOST_BYTES;
	return (struct unwind_row){.kind = in_entry_stub ? ROW_ROOT : ROW_NONE};
}

const struct cfi_rules *unwind_table_rules(const struct unwind_table *table,
					   const struct unwind_row *row)
{
	return (const void *)table->general_rules.entries.items[row->rules].bytes;
}
