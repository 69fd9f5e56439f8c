// From addresses to routines. Symbols name a function, and its debug information adds the rest.
#include "binary/symbols/binary_parts.h"

#include "base/cleanup.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/dwarf_source.h"
#include "binary/symbols/folds.h"
#include "binary/symbols/go_source.h"
#include "binary/symbols/openmp.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_TARGET_BYTES = 1024 }; // of a name, which a result repeats for each call

struct routine_dies {
	struct call_dies calls;
	int language;
};

struct describer {
	struct binary *binary;
	struct routines *routines;
	struct folds folds;
	bool with_source;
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

static bool find_go_function(struct binary *binary, uint64_t entry, struct go_function *function)
{
	size_t index;
	return go_table_find(&binary->go, entry, &index) &&
	       go_table_get(&binary->go, index, function) && function->start == entry;
}

// Returns how the code is related to the function whose name it takes. Where debug information
// shows the copies to be one function, they share their full name too.
static enum kinship name_code(struct binary *binary, const struct code_extent *code,
			      bool is_declared, struct source_function *function)
{
	// In "main.cold", the word after the dot is the name. One for assembly code has its ABI.
	if (find_go_function(binary, code->entry, &(struct go_function){0})) {
		const char *abi = strstr(code->name, ".abi0");
		scoped_free char *name = xstrndup(code->name, abi && !abi[strlen(".abi0")]
								      ? (size_t)(abi - code->name)
								      : strlen(code->name));
		function->name = function->full_name = intern_string(&binary->strings, name);
		return abi ? KIN_COPY : KIN_NONE;
	}
	struct suffixes suffixes = suffixes_of(code->name);
	demangle(code->name, is_declared ? suffixes.stem_length : strlen(code->name),
		 &binary->strings, function);
	if (code->is_stub) {
		function->name = joined(binary, function->name, "@plt");
		function->full_name = joined(binary, function->full_name, "@plt");
	}
	return suffixes.kinship;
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
	enum kinship kinship = name_code(binary, body, *declared, function);
	routine->is_copy = kinship >= KIN_COPY;
	routine->is_part = kinship >= KIN_PART;
	routine->is_stub = body->is_stub;
	// GCC declares a coroutine's parts without its symbol.
	if (*declared && kinship == KIN_COROUTINE)
		function->identity = function->full_name;
	if (*declared && language_is_fortran(language))
		function->name = declared;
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
		for (struct range_walk walk = {unit->packaged};
		     die_next_range(function, &walk, &range);)
			vec_push(&routine.ranges, range);
		routine.calls.items[0].callee =
			dwarf_describe_function(&describer->binary->units, function, dies.language);
		dwarf_add_calls(&describer->binary->units, function, &routine, &dies.calls);
	} else if (bounded) {
		add_symbol_ranges(&binary->symbols, &routine, &body);
	}
	struct go_function go;
	if (!unit && describer->with_source && find_go_function(binary, entry, &go))
		go_add_source(&binary->go, &go, &binary->strings, &routine);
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
	if (!function)
		binary_divide_gap(describer->binary, address);
	if (function && die_next_range(function, &(struct range_walk){unit->packaged}, &first))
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
	scoped(describer) struct describer describer = {binary, routines, {binary}, with_source};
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

// What the loader will store there. Elsewhere than in the GOT, the program may store another.
static const char *symbol_in_slot(const struct binary *binary, uint64_t address)
{
	const struct import *slot = import_slot_at(&binary->imports, address);
	if (slot || address - binary->got.address >= binary->got.size)
		return slot ? slot->name : NULL;
	const struct symbol *symbol =
		symbol_starting_at(&binary->symbols, binary_pointer_at(binary, address));
	return symbol ? symbol->name : NULL;
}

static const char *spell_target(struct binary *binary, const struct code_extent *code,
				uint64_t address, bool is_slot)
{
	struct source_function function;
	name_code(binary, code, false, &function);
	char suffix[sizeof("+0x") + 16] = "";
	if (is_slot)
		strcpy(suffix, "@got");
	else if (address != code->entry && code->entry == code->range.start)
		snprintf(suffix, sizeof(suffix), "+0x%" PRIx64, address - code->entry);
	scoped_free char *name =
		xasprintf("%.*s%s%s", MOST_TARGET_BYTES, function.name,
			  strlen(function.name) > MOST_TARGET_BYTES ? "..." : "", suffix);
	return intern_string(&binary->strings, name);
}

const char *binary_target_name(struct binary *binary, uint64_t address, bool is_transfer,
			       uint64_t from_entry)
{
	struct code_extent code = {.name = is_transfer ? NULL : symbol_in_slot(binary, address)};
	bool is_slot = code.name;
	if (!is_slot && !is_transfer && !binary_callee_name(binary, address))
		return NULL;
	if (!is_slot && (!binary_extent_at(binary, address, &code) || !code.name ||
			 (code.entry == from_entry && address != from_entry)))
		return NULL;
	uint32_t known = map_get(&binary->target_names, address);
	if (known == MAP_NONE) {
		const char *name = spell_target(binary, &code, address, is_slot);
		known = intern_bytes(&binary->strings, name, strlen(name));
		map_put(&binary->target_names, address, known);
	}
	return binary->strings.entries.items[known].bytes;
}
