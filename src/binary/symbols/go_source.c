#include "binary/symbols/go_source.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/map.h"

enum { MOST_NAME_BYTES = 4096, MOST_VALUES = 1 << 20, MOST_DEPTH = 1024 };

// Holds from its address up to that of the next.
struct go_value {
	uint64_t address;
	int32_t value;
};

typedef VEC(struct go_value) go_value_list;

struct go_source {
	const struct go_table *table;
	const struct go_function *function;
	struct intern_pool *strings;
	struct routine *routine;
	go_value_list files, lines, inlined; // the last has indexes in the tree of calls, or -1
	struct map call_by_index;
};

static void go_source_deinit(struct go_source *source)
{
	vec_deinit(&source->files);
	vec_deinit(&source->lines);
	vec_deinit(&source->inlined);
	map_deinit(&source->call_by_index);
}

static struct reader reader_at(const struct go_table *table, uint64_t address)
{
	struct bytes bytes = elf_image_bytes_at(table->image, address);
	return reader_of(bytes.data, bytes.size);
}

static const char *text_at(const struct go_table *table, uint64_t address)
{
	struct reader in = reader_at(table, address);
	in.left = MIN(in.left, (size_t)MOST_NAME_BYTES);
	return reader_string(&in);
}

const char *go_name_at(const struct go_table *table, uint64_t address)
{
	struct reader before = reader_at(table, address - 1);
	return address == table->names || !reader_u8(&before) ? text_at(table, address) : "";
}

static void read_values(const struct go_source *source, uint64_t address, go_value_list *values)
{
	struct go_steps steps =
		go_steps_of(source->table, source->function, reader_at(source->table, address));
	while (address && values->count < MOST_VALUES && go_steps_next(&steps))
		vec_push(values, (struct go_value){steps.start, steps.value});
	vec_push(values, (struct go_value){steps.end, -1});
}

static int32_t value_at(const go_value_list *values, uint64_t address)
{
	size_t count = vec_count_at_most(values, address, address);
	return count ? values->items[count - 1].value : -1;
}

static uint64_t next_change(const go_value_list *values, uint64_t address)
{
	size_t count = vec_count_at_most(values, address, address);
	return count < values->count ? values->items[count].address : UINT64_MAX;
}

// A function numbers files within its package's list.
static const char *file_at(const struct go_source *source, uint64_t address)
{
	int32_t number = value_at(&source->files, address);
	uint64_t place = (uint64_t)source->function->first_file + (uint32_t)number;
	struct reader in =
		reader_at(source->table, source->table->file_lists + place * sizeof(uint32_t));
	uint32_t offset = reader_le32(&in);
	if (number < 0 || in.overrun || offset == UINT32_MAX)
		return "";
	return intern_string(source->strings,
			     text_at(source->table, source->table->files + offset));
}

static uint32_t line_at(const struct go_source *source, uint64_t address)
{
	int32_t line = value_at(&source->lines, address);
	return (uint32_t)MAX(line, 0);
}

static struct source_function function_named(const struct go_source *source, const char *name,
					     const char *file, uint32_t line)
{
	name = intern_string(source->strings, name);
	return (struct source_function){name, name, file, line, name};
}

// The routine's call for the code at an address, with those around it; MAP_NONE for a tree that
// makes no sense. Each call has an instruction that stands for it in its caller.
// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded.
static uint32_t call_at(struct go_source *source, uint64_t address, unsigned depth)
{
	int32_t index = value_at(&source->inlined, address);
	uint32_t call = index < 0 ? 0 : map_get(&source->call_by_index, (uint32_t)index);
	struct go_call inlined;
	if (call != MAP_NONE || depth == MOST_DEPTH ||
	    !go_table_get_call(source->table, source->function, (uint32_t)index, &inlined))
		return call;
	const char *name = go_name_at(source->table, inlined.name);
	uint32_t parent = *name ? call_at(source, inlined.site, depth + 1) : MAP_NONE;
	struct routine *routine = source->routine;
	if (parent == MAP_NONE || routine->calls.items[parent].depth == MOST_DEPTH)
		return MAP_NONE;
	struct routine_call added = {
		parent, routine->calls.items[parent].depth + 1, file_at(source, inlined.site),
		line_at(source, inlined.site),
		.callee =
			function_named(source, name, file_at(source, address), inlined.first_line)};
	call = (uint32_t)vec_push(&routine->calls, added);
	map_put(&source->call_by_index, (uint32_t)index, call);
	return call;
}

static void add_calls(struct go_source *source)
{
	struct routine *routine = source->routine;
	vec_for_each(run, &source->inlined) {
		uint32_t call = call_at(source, run->address, 0);
		if (call == MAP_NONE) {
			routine->calls.count = 1;
			routine->spans.count = 0;
			return;
		}
		vec_push(&routine->spans, (struct routine_span){run->address, call});
	}
}

void go_add_source(const struct go_table *table, const struct go_function *function,
		   struct intern_pool *strings, struct routine *routine)
{
	scoped(go_source) struct go_source source = {table, function, strings, routine};
	read_values(&source, function->files, &source.files);
	read_values(&source, function->lines, &source.lines);
	read_values(&source, go_table_inlining_of(table, function), &source.inlined);
	for (uint64_t address = function->start; address < function->end;
	     address =
		     MIN(next_change(&source.files, address), next_change(&source.lines, address)))
		vec_push(&routine->lines,
			 (struct routine_line){address, file_at(&source, address),
					       line_at(&source, address), .is_statement = true});
	add_calls(&source);
	// Without a prologue, a function may begin with the code of an inlined call.
	const char *file = file_at(&source, function->start);
	for (uint32_t call = routine_call_at(routine, function->start); call;
	     call = routine->calls.items[call].parent)
		file = routine->calls.items[call].file;
	routine->calls.items[0].callee = function_named(&source, go_name_at(table, function->name),
							file, function->first_line);
}
