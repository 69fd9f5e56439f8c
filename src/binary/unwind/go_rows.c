#include "binary/unwind/go_rows.h"

#include "base/macros.h"

enum {
	NAME_BYTES = sizeof("runtime.asyncPreempt"),
	// On aarch64: the room in which the signal handler saves the link register, and the
	// register through which asyncPreempt jumps back.
	SAVED_LINK_BYTES = 16,
	SCRATCH_REGISTER = 27,
};

static const struct {
	char name[NAME_BYTES];
	enum row_kind kind;
} special_functions[] = {
	// Through these, the runtime leaves a goroutine to schedule, collect garbage or grow a
	// stack. Each is the first frame on the thread's own stack, as an entry point is on a
	// fiber's.
	{"runtime.mcall", ROW_ROOT},
	{"runtime.morestack", ROW_ROOT},
	{"runtime.systemstack", ROW_ROOT},
	// The signal handler makes up calls of these, at any instruction.
	{"runtime.asyncPreempt", ROW_INJECTED},
	{"runtime.sigpanic", ROW_INJECTED},
	{"runtime.sigpanic0", ROW_INJECTED},
};

struct go_compilation {
	struct unwind_table *table;
	uint64_t start;
	enum row_kind kind;
};

static enum row_kind kind_by_name(const struct unwind_table *table,
				  const struct go_function *function)
{
	char name[NAME_BYTES];
	if (!elf_image_read(table->go.image, function->name, name, sizeof(name)))
		return ROW_NONE;
	for (size_t i = 0; i < COUNT_OF(special_functions); i++) {
		if (strncmp(name, special_functions[i].name, sizeof(name)) == 0)
			return special_functions[i].kind;
	}
	return ROW_NONE;
}

static enum row_kind kind_of(const struct unwind_table *table, const struct go_function *function)
{
	enum row_kind named = kind_by_name(table, function);
	if (function->starts_stack || (function->moves_stack && named == ROW_ROOT))
		return ROW_ROOT;
	if (named == ROW_INJECTED)
		return ROW_INJECTED;
	return function->moves_stack ? ROW_SWITCH : ROW_SIMPLE;
}

static struct cfi_rule saved_at(int64_t offset)
{
	return (struct cfi_rule){RULE_AT_OFFSET, .offset = offset};
}

// On x86, in a frame of this size. 32-bit Go has none.
static bool has_saved_frame_pointer(const struct unwind_arch *arch, int64_t bytes)
{
	return arch != &unwind_i386 && bytes >= arch->word_bytes;
}

// The interrupted function may have no frame yet, so its link register is needed too.
static struct unwind_row injected_row(struct unwind_table *table, int64_t bytes)
{
	const struct unwind_arch *arch = table->arch;
	int64_t pushed = arch->link ? SAVED_LINK_BYTES : arch->word_bytes;
	struct cfi_rules rules = {{RULE_REGISTER, arch->sp, bytes + pushed}};
	struct cfi_rule *pc = &rules.registers[arch->pc];
	if (!arch->link && bytes >= 0) {
		*pc = saved_at(-pushed);
		if (has_saved_frame_pointer(arch, bytes))
			rules.registers[arch->fp] = saved_at(-pushed - arch->word_bytes);
	} else if (bytes >= 0) {
		*pc = bytes ? saved_at(-pushed - bytes)
			    : (struct cfi_rule){RULE_REGISTER, arch->link};
		rules.registers[arch->link] = saved_at(-pushed);
	} else if (arch->link && bytes == -pushed) {
		*pc = (struct cfi_rule){RULE_REGISTER, SCRATCH_REGISTER};
		rules.registers[arch->link] = (struct cfi_rule){RULE_REGISTER, arch->link};
	} else {
		return (struct unwind_row){.kind = ROW_NONE};
	}
	struct unwind_row row = unwind_table_compile(table, &rules, arch->pc, true);
	if (row.kind == ROW_SIGNAL)
		row.kind = ROW_INJECTED;
	return row;
}

// With a link register, a Go frame ends with the return address.
static struct unwind_row row_with_link(struct unwind_table *table, int32_t bytes)
{
	const struct unwind_arch *arch = table->arch;
	struct cfi_rules rules = {{RULE_REGISTER, arch->sp, bytes}};
	if (bytes)
		rules.registers[arch->link] = saved_at(-(int64_t)bytes);
	return unwind_table_compile(table, &rules, arch->link, false);
}

// Otherwise it starts with the caller's frame pointer, and saves no other register.
static void add_row(void *context, uint64_t address, int32_t bytes)
{
	const struct go_compilation *c = context;
	const struct unwind_arch *arch = c->table->arch;
	struct unwind_row row = {.kind = c->kind};
	if (bytes < 0 || bytes > INT32_MAX - arch->entry_cfa_offset)
		row.kind = ROW_NONE;
	if (c->kind == ROW_INJECTED) {
		row = injected_row(c->table, bytes);
	} else if (row.kind == ROW_SIMPLE && arch->link) {
		row = row_with_link(c->table, bytes);
	} else if (row.kind == ROW_SIMPLE) {
		row.cfa_register = arch->sp;
		row.cfa_offset = bytes + arch->entry_cfa_offset;
		row.slots[0] = row.lowest_slot = -1;
		if (has_saved_frame_pointer(arch, bytes))
			row.slots[1] = row.lowest_slot = -2;
	}
	vec_push(&c->table->rows, (struct placed_row){(uint32_t)(address - c->start), row});
}

struct compiled_function compile_go_function(struct unwind_table *table, size_t index)
{
	struct go_function function;
	if (!go_table_get(&table->go, index, &function))
		return (struct compiled_function){0};
	size_t first_row = table->rows.count;
	struct go_compilation compilation = {table, function.start, kind_of(table, &function)};
	uint64_t end = go_table_visit_frames(&table->go, &function, add_row, &compilation);
	return (struct compiled_function){function.start, end, (uint32_t)first_row,
					  (uint32_t)(table->rows.count - first_row)};
}
