// From addresses to routines. Symbols name a function, and its debug information adds the rest.
#include "binary/symbols/binary_parts.h"

#include "base/cleanup.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/dwarf_source.h"
#include "binary/symbols/folds.h"
#include "binary/symbols/openmp.h"

#include <inttypes.h>
#include <stdio.h>

struct routine_dies {
	struct call_dies calls;
	int language;
};

struct describer {
	struct binary *binary;
	struct routines *routines;
	struct folds folds;
	VEC(struct routine_dies) dies; // by routine
	struct map routine_by_entry;
};

static void describer_deinit(struct describer *describer)
{
	vec_for_each(dies, &describer->dies)
		vec_deinit(&dies->calls.dies);
	vec_deinit(&describer->dies);
	map_deinit(&describer->routine_by_entry);
	folds_deinit(&describer->folds);
}

static const char *joined(struct binary *binary, const char *name, const char *suffix)
{
	scoped_free char *text = xasprintf("%s%s", name, suffix);
	return intern_string(&binary->strings, text);
}

static void name_routine(struct binary *binary, struct routine *routine,
			 const struct code_extent *body, int language)
{
	struct source_function *function = &routine->calls.items[0].callee;
	const char *declared = function->name;
	routine->named = body->name || *declared;
	if (!routine->named) {
		char name[sizeof("func@0x") + 16];
		snprintf(name, sizeof(name), "func@0x%" PRIx64, routine->entry);
		function->name = function->full_name = intern_string(&binary->strings, name);
	}
	if (!body->name)
		return;
	// Where debug information shows the copies to be one function, they share one name.
	struct suffixes suffixes = suffixes_of(body->name);
	routine->is_copy = suffixes.kinship >= KIN_COPY;
	routine->is_part = suffixes.kinship >= KIN_PART;
	demangle(body->name, *declared ? suffixes.stem_length : strlen(body->name),
		 &binary->strings, function);
	// GCC declares a coroutine's parts without its symbol.
	if (*declared && suffixes.kinship == KIN_COROUTINE)
		function->identity = function->full_name;
	if (*declared && language_is_fortran(language))
		function->name = declared;
	routine->is_stub = body->is_stub;
	if (body->is_stub) {
		function->name = joined(binary, function->name, "@plt");
		function->full_name = joined(binary, function->full_name, "@plt");
	}
}

static void add_symbol_ranges(const struct symbol_table *symbols, struct routine *routine,
			      const struct code_extent *body)
{
	vec_push(&routine->ranges, body->range);
	for (size_t i = vec_count_at_most(&symbols->cold_parts, entry, routine->entry);
	     i && symbols->cold_parts.items[i - 1].entry == routine->entry; i--)
		vec_push(&routine->ranges, symbols->cold_parts.items[i - 1].range);
}

static void add_routine(struct describer *describer, uint64_t entry, struct dwarf_unit *unit,
			Dwarf_Die *function)
{
	struct binary *binary = describer->binary;
	struct routine routine = {entry};
	struct routine_dies dies = {.language = unit ? unit->language : 0};
	vec_push(&routine.calls,
		 (struct routine_call){.file = "", .callee = UNKNOWN_SOURCE_FUNCTION});
	struct code_extent body;
	bool bounded = binary_extent_at(binary, entry, &body) && body.range.start == entry;
	if (!bounded)
		body = (struct code_extent){0};
	if (function) {
		struct address_range range;
		for (struct range_walk walk = {0}; die_next_range(function, &walk, &range);)
			vec_push(&routine.ranges, range);
		routine.calls.items[0].callee =
			dwarf_describe_function(&describer->binary->units, function, dies.language);
		dwarf_add_calls(&describer->binary->units, function, &routine, &dies.calls);
	} else if (bounded) {
		add_symbol_ranges(&binary->symbols, &routine, &body);
	}
	name_routine(binary, &routine, &body, dies.language);
	folds_rename(&describer->folds, function ? unit : NULL, entry,
		     &routine.calls.items[0].callee);
	if (unit)
		dwarf_add_lines(&describer->binary->units, unit, &routine);
	// Assemblers give lines, but no place for a function.
	struct source_function *own = &routine.calls.items[0].callee;
	if (!*own->file) {
		own->file = routine_line_at(&routine, entry)->file;
		own->line = routine_line_at(&routine, entry)->line;
	}
	if (body.name)
		openmp_rename(&binary->units, &binary->strings, function, body.name, &routine);
	vec_push(describer->routines, routine);
	vec_push(&describer->dies, dies);
}

// The first range of a function that was split may be that of a cold part.
static uint64_t entry_of_declared(const struct binary *binary, const struct dwarf_unit *unit,
				  const Dwarf_Die *function, uint64_t first)
{
	const struct symbol *part = symbol_starting_at(&binary->symbols, first);
	const Dwarf_Die *owner = part ? die_covering(&unit->functions, part->entry) : NULL;
	return owner && owner->addr == function->addr ? part->entry : first;
}

// Code whose bounds are unknown is a routine of its own at each address.
static uint32_t find_routine(struct describer *describer, uint64_t address)
{
	struct dwarf_unit *unit = describer->binary->units.dwarf
					  ? dwarf_unit_at(&describer->binary->units, address)
					  : NULL;
	Dwarf_Die *function = unit ? die_covering(&unit->functions, address) : NULL;
	struct address_range first;
	struct code_extent extent;
	uint64_t entry = address;
	if (function && die_next_range(function, &(struct range_walk){0}, &first))
		entry = entry_of_declared(describer->binary, unit, function, first.start);
	else if (binary_extent_at(describer->binary, address, &extent))
		entry = extent.entry;
	uint32_t fresh = (uint32_t)describer->routines->count;
	uint32_t index = map_intern(&describer->routine_by_entry, entry, fresh);
	if (index == fresh)
		add_routine(describer, entry, unit, function);
	return index;
}

// A large function has thousands of inlined calls, and only those that hold an address get names.
static void name_calls_at(struct describer *describer, uint32_t index, uint64_t address)
{
	struct routine *routine = &describer->routines->items[index];
	struct routine_dies *dies = &describer->dies.items[index];
	for (uint32_t call = routine_call_at(routine, address);
	     call && !*routine->calls.items[call].callee.name;
	     call = routine->calls.items[call].parent) {
		struct source_function *callee = &routine->calls.items[call].callee;
		*callee = dwarf_describe_function(&describer->binary->units,
						  &dies->calls.dies.items[call], dies->language);
		if (!*callee->name)
			callee->name = callee->full_name = callee->identity = "[Unknown]";
	}
}

void binary_describe(struct binary *binary, bool with_source, struct binary_query *queries,
		     size_t count, struct routines *routines, const struct listener *listener)
{
	scoped(describer) struct describer describer = {binary, routines, {binary}};
	if (with_source)
		binary_open_source(binary);
	for (size_t i = 0; i < count; i++) {
		queries[i].routine = find_routine(&describer, queries[i].address);
		name_calls_at(&describer, queries[i].routine, queries[i].address);
		tell_progress(listener, "Reading symbols", i + 1, count);
	}
	binary->status.missing_path = binary->units.missing_file ?: "";
	binary_close_source(binary);
	elf_file_release_fd(&binary->module);
	elf_file_release_fd(&binary->debug);
}
