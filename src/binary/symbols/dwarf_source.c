#include "binary/symbols/dwarf_source.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/openmp.h"

#include <dwarf.h>

enum { MOST_QUALIFIERS = 64 };

static uint64_t row_address(Dwarf_Lines *lines, size_t row)
{
	Dwarf_Addr address = 0;
	dwarf_lineaddr(dwarf_onesrcline(lines, row), &address);
	return address;
}

// The first row at or after the address.
static size_t first_row_from(Dwarf_Lines *lines, size_t count, uint64_t address)
{
	size_t low = 0;
	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (row_address(lines, middle) < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct routine_line read_row(struct dwarf_units *units, struct dwarf_unit *unit,
				    Dwarf_Line *row, uint64_t address)
{
	int line = 0, column = 0;
	bool ends = false, is_statement = false;
	dwarf_lineendsequence(row, &ends);
	if (ends)
		return (struct routine_line){address, ""};
	dwarf_lineno(row, &line);
	dwarf_linecol(row, &column);
	dwarf_linebeginstatement(row, &is_statement);
	const char *file = dwarf_source_path(units, &unit->lined, dwarf_linesrc(row, NULL, NULL));
	return (struct routine_line){address, file, (uint32_t)line, (uint32_t)column, is_statement};
}

static int compare_starts(const void *left, const void *right)
{
	const struct address_range *a = left, *b = right;
	return COMPARE(a->start, b->start);
}

void dwarf_add_lines(struct dwarf_units *units, struct dwarf_unit *unit, struct routine *routine)
{
	Dwarf_Lines *lines;
	size_t count;
	if (dwarf_getsrclines(&unit->lined, &lines, &count))
		return;
	scoped_vec VEC(struct address_range) ranges = {0};
	vec_for_each(range, &routine->ranges)
		vec_push(&ranges, *range);
	vec_sort(&ranges, compare_starts);
	uint64_t reached = 0;
	vec_for_each(range, &ranges) {
		uint64_t start = MAX(range->start, reached);
		size_t row = first_row_from(lines, count, start);
		if (row && (row == count || row_address(lines, row) > start))
			row--;
		for (uint64_t address;
		     row < count && (address = row_address(lines, row)) < range->end; row++)
			vec_push(&routine->lines,
				 read_row(units, unit, dwarf_onesrcline(lines, row),
					  MAX(address, start)));
		reached = MAX(reached, range->end);
	}
}

// The file is numbered by the unit that holds the attribute, which need not be the entry's.
static const char *die_file(struct dwarf_units *units, Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	Dwarf_Half version;
	Dwarf_Die unit;
	Dwarf_Files *files;
	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ||
	    !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (!number && version < 5))
		return "";
	// A split unit's files are those of its skeleton.
	uint32_t known = map_get(&units->unit_by_handle, (uintptr_t)attribute.cu);
	if (known != MAP_NONE)
		unit = units->units.items[known]->lined;
	if (dwarf_getsrcfiles(&unit, &files, NULL))
		return "";
	return dwarf_source_path(units, &unit, dwarf_filesrc(files, number, NULL, NULL));
}

struct call_range {
	uint64_t start, end;
	uint32_t call;
};

static int compare_call_ranges(const void *left, const void *right)
{
	const struct call_range *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(a->call, b->call);
}

// Sweeps over ranges that are sorted by start. The innermost of those that are open is the one that
// comes last in the tree.
static void add_spans(struct routine *routine, const struct call_range *ranges, size_t count)
{
	enum { MOST_OPEN = 2048 };
	scoped_vec VEC(struct call_range) open = {0};
	vec_push(&open, (struct call_range){0, UINT64_MAX});
	for (size_t next = 0; next < count || open.count > 1;) {
		uint64_t at =
			MIN(next < count ? ranges[next].start : UINT64_MAX, vec_last(&open).end);
		while (open.count > 1 && vec_last(&open).end <= at)
			open.count--;
		for (; next < count && ranges[next].start == at; next++) {
			if (open.count == MOST_OPEN)
				continue;
			size_t place = vec_push(&open, ranges[next]);
			for (; open.items[place - 1].call > ranges[next].call; place--)
				open.items[place] = open.items[place - 1];
			open.items[place] = ranges[next];
		}
		vec_push(&routine->spans, (struct routine_span){at, vec_last(&open).call});
	}
}

void dwarf_add_calls(struct dwarf_units *units, Dwarf_Die *function, struct routine *routine,
		     struct call_dies *calls)
{
	scoped(die_walk) struct die_walk walk = {*function};
	scoped_vec VEC(struct call_range) ranges = {0};
	scoped_vec VEC(uint32_t) callers = {0}; // by depth
	const struct range_lists *packaged = dwarf_unit_of(units, function)->packaged;
	vec_push(&callers, 0);
	vec_push(&calls->dies, *function);
	for (bool enter = true; die_walk_next(&walk, enter);) {
		callers.count = walk.ancestors.count;
		uint32_t call = vec_last(&callers);
		int tag = dwarf_tag(&walk.die);
		enter = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
			tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
		// Clang wraps the body of a region in several functions, and the source has none.
		if (tag == DW_TAG_inlined_subroutine && !die_is_outlined(&walk.die)) {
			struct routine_call inlined = {call,
						       routine->calls.items[call].depth + 1,
						       die_file(units, &walk.die, DW_AT_call_file),
						       die_number(&walk.die, DW_AT_call_line),
						       die_number(&walk.die, DW_AT_call_column),
						       UNKNOWN_SOURCE_FUNCTION};
			call = (uint32_t)vec_push(&routine->calls, inlined);
			vec_push(&calls->dies, walk.die);
			struct address_range range;
			for (struct range_walk each = {packaged};
			     die_next_range(&walk.die, &each, &range);)
				vec_push(&ranges,
					 (struct call_range){range.start, range.end, call});
		}
		vec_push(&callers, call);
	}
	vec_sort(&ranges, compare_call_ranges);
	add_spans(routine, ranges.items, ranges.count);
}

static const char *qualifier_name(Dwarf_Die *die, const char *member)
{
	const char *name = die_string(die, DW_AT_name);
	if (*name)
		return name;
	if (dwarf_tag(die) == DW_TAG_namespace)
		return "(anonymous namespace)";
	return strncmp(member, "operator()", strlen("operator()")) == 0 ? "{lambda}"
									: "{unnamed type}";
}

// GCC gives no mangled name to what only its own file can see, as lambdas and static functions.
static const char *qualified_name(struct dwarf_units *units, Dwarf_Die die, const char *name)
{
	const char *words[MOST_QUALIFIERS] = {name};
	size_t count = 1;
	for (; count < MOST_QUALIFIERS; count++) {
		die = die_declaration(die);
		Dwarf_Die *parent = dwarf_parent_of(units, &die);
		if (!parent)
			break;
		die = *parent;
		words[count] = qualifier_name(&die, words[count - 1]);
	}
	scoped(buffer) struct buffer text = {0};
	while (count--)
		buffer_printf(&text, "%s%s", words[count], count ? "::" : "");
	return intern_string(units->strings, buffer_text(&text));
}

bool language_is_fortran(int language)
{
	return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
	       language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
	       language == DW_LANG_Fortran08;
}

static bool language_is_c(int language)
{
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

static void name_function(struct dwarf_units *units, Dwarf_Die *die, int language,
			  struct source_function *function)
{
	const char *name = die_string(die, DW_AT_name),
		   *symbol = die_string(die, DW_AT_linkage_name);
	symbol = *symbol ? symbol : die_string(die, DW_AT_MIPS_linkage_name);
	if (demangle(symbol, name_length_without_clones(symbol), units->strings, function) ||
	    !*name)
		return;
	bool flat = language_is_c(language) || language_is_fortran(language);
	function->name = function->full_name =
		flat ? intern_string(units->strings, name) : qualified_name(units, *die, name);
}

struct source_function dwarf_describe_function(struct dwarf_units *units, Dwarf_Die *die,
					       int language)
{
	struct source_function function;
	name_function(units, die, language, &function);
	function.identity = function.full_name;
	// GCC gives a lambda's place to its type alone.
	Dwarf_Die *placed = die, declaration;
	if (!die_number(die, DW_AT_decl_line)) {
		declaration = die_declaration(*die);
		placed = dwarf_parent_of(units, &declaration) ?: die;
	}
	function.file = die_file(units, placed, DW_AT_decl_file);
	function.line = die_number(placed, DW_AT_decl_line);
	return function;
}
