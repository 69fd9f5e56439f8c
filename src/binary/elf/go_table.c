#include "binary/elf/go_table.h"

#include "base/cleanup.h"
#include "base/macros.h"

#define MAGIC_OF_1_18 UINT32_C(0xfffffff0)
#define MAGIC_OF_1_20 UINT32_C(0xfffffff1)

enum { MOST_DATA_BYTES = 1 << 26, MOST_FUNCTIONS = 1 << 22, MOST_STEP_BYTES = 1 << 16 };
enum { FLAG_TOP_FRAME = 1, FLAG_WRITES_SP = 2 };
enum { STEPS_OF_INLINING = 2, DATA_OF_INLINING = 3 };

// These follow moduledata, pcHeader and _func of Go's runtime.
struct slice {
	uint64_t address, length, capacity;
};

struct module_data {
	uint64_t header;
	struct slice names, units, files, steps, records, entries;
	uint64_t buckets, lowest_pc, highest_pc, code_start;
	uint64_t other_bounds[15];
	uint64_t old_function_data, later_bound, function_data; // Go 1.20 added two bounds
};
_Static_assert(sizeof(struct module_data) <= GO_MODULE_BYTES, "a section may be made for it");

struct header {
	uint32_t magic;
	uint8_t padding[2], instruction_bytes, pointer_bytes;
	uint64_t function_count;
};

struct record {
	uint32_t start, name, arguments, deferred_return, frame_sizes, files, lines, tables, unit;
	uint32_t first_line; // since Go 1.20
	uint8_t kind, flags, padding, data_tables;
};

void go_table_deinit(struct go_table *table)
{
	vec_deinit(&table->entries);
}

static bool starts_are_sorted(const struct go_table *table)
{
	for (size_t i = 1; i < table->entries.count; i++) {
		if (table->entries.items[i].start < table->entries.items[i - 1].start)
			return false;
	}
	return true;
}

static bool looks_like_module(const struct module_data *module)
{
	return module->header && module->names.address > module->header &&
	       module->entries.address == module->records.address && module->entries.length > 1 &&
	       module->entries.length <= MOST_FUNCTIONS &&
	       module->entries.length == module->entries.capacity;
}

static void read_entries(struct go_table *table, const struct module_data *module)
{
	struct header header = {0};
	size_t header_bytes = sizeof(header) - (table->image->is_32_bit ? sizeof(uint32_t) : 0);
	if (!elf_image_read(table->image, module->header, &header, header_bytes) ||
	    (header.magic != MAGIC_OF_1_18 && header.magic != MAGIC_OF_1_20) ||
	    header.function_count + 1 != module->entries.length || !header.instruction_bytes)
		return;
	table->code_start = module->code_start;
	table->names = module->names.address;
	table->steps = module->steps.address;
	table->records = module->records.address;
	table->instruction_bytes = header.instruction_bytes;
	table->file_lists = module->units.address;
	table->files = module->files.address;
	table->is_old = header.magic == MAGIC_OF_1_18;
	table->function_data = table->is_old ? module->old_function_data : module->function_data;
	vec_resize(&table->entries, module->entries.length);
	if (!elf_image_read(table->image, module->entries.address, table->entries.items,
			    table->entries.count * sizeof(struct go_entry)) ||
	    !starts_are_sorted(table))
		table->entries.count = 0;
}

static void widen_words(uint8_t *bytes, size_t count)
{
	while (count--) {
		uint64_t word = 0;
		memcpy(&word, bytes + count * sizeof(uint32_t), sizeof(uint32_t));
		memcpy(bytes + count * sizeof(word), &word, sizeof(word));
	}
}

// The table has no section of its own under every linker, so it is found as the runtime finds it:
// through the description of the module, which stood among other data before Go 1.26.
static void load(struct go_table *table)
{
	struct elf_range data = elf_image_section(table->image, ".noptrdata");
	struct elf_range own = data.size ? elf_image_section(table->image, ".go.module") : data;
	data = own.size ? own : data;
	if (!data.size && table->image->segments.count && !elf_image_has_sections(table->image)) {
		const struct elf_segment *last = &vec_last(&table->image->segments);
		uint64_t padding = -last->address % sizeof(uint64_t);
		data = (struct elf_range){last->address + padding, last->file_bytes - padding};
	}
	struct module_data module;
	const size_t needed = offsetof(struct module_data, other_bounds);
	// A 32-bit program has the same words, which are widened.
	size_t growth = table->image->is_32_bit ? 2 : 1;
	if (data.size > MOST_DATA_BYTES / growth || data.size * growth < needed)
		return;
	scoped_free uint8_t *bytes = xcalloc(data.size * growth + sizeof(module), 1);
	if (!elf_image_read(table->image, data.address, bytes, data.size))
		return;
	if (table->image->is_32_bit)
		widen_words(bytes, data.size / sizeof(uint32_t));
	for (size_t at = 0; at + needed <= data.size * growth; at += sizeof(uint64_t)) {
		memcpy(&module, bytes + at, sizeof(module));
		if (looks_like_module(&module)) {
			table->module = data.address + at / growth;
			read_entries(table, &module);
			return;
		}
	}
}

size_t go_table_count(struct go_table *table)
{
	if (!table->is_loaded)
		load(table);
	table->is_loaded = true;
	return table->entries.count ? table->entries.count - 1 : 0;
}

bool go_table_find(struct go_table *table, uint64_t address, size_t *index)
{
	size_t count = go_table_count(table);
	if (!count || address - table->code_start > UINT32_MAX)
		return false;
	*index = vec_count_at_most(&table->entries, start, address - table->code_start) - 1;
	return *index < count;
}

static uint64_t steps_at(const struct go_table *table, uint32_t offset)
{
	return offset ? table->steps + offset : 0;
}

bool go_table_get(const struct go_table *table, size_t index, struct go_function *function)
{
	const struct go_entry *entry = &table->entries.items[index];
	struct record record;
	if (!elf_image_read(table->image, table->records + entry->record, &record,
			    sizeof(record)) ||
	    record.start != entry->start)
		return false;
	size_t size = sizeof(record);
	if (table->is_old) {
		memcpy(&record.kind, &record.first_line, sizeof(record.first_line));
		record.first_line = 0;
		size -= sizeof(record.first_line);
	}
	*function = (struct go_function){
		.start = table->code_start + entry->start,
		.end = table->code_start + entry[1].start,
		.name = table->names + record.name,
		.frame_sizes = steps_at(table, record.frame_sizes),
		.files = steps_at(table, record.files),
		.lines = steps_at(table, record.lines),
		.tables = table->records + entry->record + size,
		.step_tables = record.tables,
		.data_tables = record.data_tables,
		.first_file = record.unit,
		.first_line = record.first_line,
		.starts_stack = record.flags & FLAG_TOP_FRAME,
		.moves_stack = record.flags & FLAG_WRITES_SP,
	};
	return true;
}

static bool read_table_offset(const struct go_table *table, const struct go_function *function,
			      uint64_t number, uint32_t *offset)
{
	return elf_image_read(table->image, function->tables + number * sizeof(*offset), offset,
			      sizeof(*offset));
}

uint64_t go_table_inlining_of(const struct go_table *table, const struct go_function *function)
{
	uint32_t offset;
	return function->step_tables > STEPS_OF_INLINING &&
			       read_table_offset(table, function, STEPS_OF_INLINING, &offset)
		       ? steps_at(table, offset)
		       : 0;
}

bool go_table_get_call(const struct go_table *table, const struct go_function *function,
		       uint32_t index, struct go_call *call)
{
	// The kind, name, site and first line; before Go 1.20, the kind, file, line, name and site.
	uint32_t tree, words[5];
	size_t size = (table->is_old ? 5 : 4) * sizeof(*words);
	if (function->data_tables <= DATA_OF_INLINING ||
	    !read_table_offset(table, function, (uint64_t)function->step_tables + DATA_OF_INLINING,
			       &tree) ||
	    tree == UINT32_MAX ||
	    !elf_image_read(table->image, table->function_data + tree + index * size, words, size))
		return false;
	const uint32_t *known = words + (table->is_old ? 3 : 1);
	*call = (struct go_call){table->names + known[0], function->start + known[1],
				 table->is_old ? 0 : known[2]};
	return call->site < function->end && call->name < table->file_lists;
}

struct go_steps go_steps_of(const struct go_table *table, const struct go_function *function,
			    struct reader in)
{
	return (struct go_steps){in, function->start,	      function->start, function->end,
				 -1, table->instruction_bytes};
}

// Each step is a change of the value, in zigzag form, and the length of the code that it holds for.
// Only the first may change nothing.
bool go_steps_next(struct go_steps *steps)
{
	uint32_t change = (uint32_t)reader_uleb(&steps->in);
	uint64_t length = (uint32_t)reader_uleb(&steps->in) * (uint64_t)steps->instruction_bytes;
	if ((!change && steps->start != steps->end) || !length || steps->in.overrun ||
	    steps->end >= steps->limit)
		return false;
	steps->value = (int32_t)((uint32_t)steps->value + ((change >> 1) ^ -(change & 1)));
	steps->start = steps->end;
	steps->end += MIN(length, steps->limit - steps->end);
	return true;
}

uint64_t go_table_visit_frames(const struct go_table *table, const struct go_function *function,
			       go_frame_visitor *visit, void *context)
{
	// The steps take fewer bytes than the code, but for the least of functions. They are
	// followed by the functions' records, so reading too far does no harm.
	size_t size = MIN(function->end - function->start + 16, (uint64_t)MOST_STEP_BYTES);
	scoped_free uint8_t *bytes = xmalloc(size);
	if (!function->frame_sizes ||
	    !elf_image_read(table->image, function->frame_sizes, bytes, size))
		return function->start;
	struct go_steps steps = go_steps_of(table, function, reader_of(bytes, size));
	while (go_steps_next(&steps) && steps.value >= 0)
		visit(context, steps.start, steps.value);
	return steps.value < 0 ? steps.start : steps.end;
}
