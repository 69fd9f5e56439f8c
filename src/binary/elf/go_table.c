#include "binary/elf/go_table.h"

#include "base/cleanup.h"
#include "base/macros.h"

#define MAGIC_OF_1_18 UINT32_C(0xfffffff0)
#define MAGIC_OF_1_20 UINT32_C(0xfffffff1)

enum { MOST_DATA_BYTES = 1 << 26, MOST_FUNCTIONS = 1 << 22, MOST_STEP_BYTES = 1 << 16 };
enum { FLAG_TOP_FRAME = 1, FLAG_WRITES_SP = 2 };

// These follow moduledata, pcHeader and _func of Go's runtime.
struct slice {
	uint64_t address, length, capacity;
};

struct module_data {
	uint64_t header;
	struct slice names, units, files, steps, records, entries;
	uint64_t buckets, lowest_pc, highest_pc, code_start;
};

struct header {
	uint32_t magic;
	uint8_t padding[2], instruction_bytes, pointer_bytes;
	uint64_t function_count;
};

struct record {
	uint32_t start, name, arguments, deferred_return, frame_sizes, files, lines, tables, unit;
	uint8_t tail[8];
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
	struct header header;
	if (!elf_image_read(table->image, module->header, &header, sizeof(header)) ||
	    (header.magic != MAGIC_OF_1_18 && header.magic != MAGIC_OF_1_20) ||
	    header.function_count + 1 != module->entries.length || !header.instruction_bytes)
		return;
	table->code_start = module->code_start;
	table->names = module->names.address;
	table->steps = module->steps.address;
	table->records = module->records.address;
	table->instruction_bytes = header.instruction_bytes;
	// Go 1.20 put the function's line before the byte of its kind, which the flags follow.
	table->flags_at = header.magic == MAGIC_OF_1_18 ? 1 : 1 + sizeof(uint32_t);
	vec_resize(&table->entries, module->entries.length);
	if (!elf_image_read(table->image, module->entries.address, table->entries.items,
			    table->entries.count * sizeof(struct go_entry)) ||
	    !starts_are_sorted(table))
		table->entries.count = 0;
}

// The table has no section of its own under every linker, so it is found as the runtime finds it:
// through the description of the module, which stood among other data before Go 1.26.
static void load(struct go_table *table)
{
	struct elf_range data = elf_image_section(table->image, ".noptrdata");
	struct elf_range own = data.size ? elf_image_section(table->image, ".go.module") : data;
	data = own.size ? own : data;
	struct module_data module;
	if (data.size < sizeof(module) || data.size > MOST_DATA_BYTES)
		return;
	scoped_free uint8_t *bytes = xmalloc(data.size);
	if (!elf_image_read(table->image, data.address, bytes, data.size))
		return;
	for (size_t at = 0; at + sizeof(module) <= data.size; at += sizeof(uint64_t)) {
		memcpy(&module, bytes + at, sizeof(module));
		if (looks_like_module(&module)) {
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

bool go_table_get(const struct go_table *table, size_t index, struct go_function *function)
{
	const struct go_entry *entry = &table->entries.items[index];
	struct record record;
	if (!elf_image_read(table->image, table->records + entry->record, &record,
			    sizeof(record)) ||
	    record.start != entry->start)
		return false;
	*function = (struct go_function){
		.start = table->code_start + entry->start,
		.end = table->code_start + entry[1].start,
		.name = table->names + record.name,
		.frame_sizes = record.frame_sizes ? table->steps + record.frame_sizes : 0,
		.starts_stack = record.tail[table->flags_at] & FLAG_TOP_FRAME,
		.moves_stack = record.tail[table->flags_at] & FLAG_WRITES_SP,
	};
	return true;
}

// Each step is a change of the size, in zigzag form, and the length of the code that it holds for.
uint64_t go_table_visit_frames(const struct go_table *table, const struct go_function *function,
			       go_frame_visitor *visit, void *context)
{
	// The steps take fewer bytes than the code, but for the least of functions. They are
	// followed by the functions' records, so reading too far does no harm.
	size_t size = MIN(function->end - function->start + 16, (uint64_t)MOST_STEP_BYTES);
	scoped_free uint8_t *steps = xmalloc(size);
	uint64_t address = function->start;
	if (!function->frame_sizes ||
	    !elf_image_read(table->image, function->frame_sizes, steps, size))
		return address;
	uint32_t bytes = UINT32_MAX;
	for (struct reader in = reader_of(steps, size); address < function->end;) {
		uint32_t change = (uint32_t)reader_uleb(&in);
		uint64_t length = (uint32_t)reader_uleb(&in) * (uint64_t)table->instruction_bytes;
		if (!change || !length || in.overrun)
			break;
		bytes += (change >> 1) ^ -(change & 1);
		visit(context, address, (int32_t)bytes);
		address += MIN(length, function->end - address);
	}
	return address;
}
