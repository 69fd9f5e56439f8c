#include "binary/symbols/openmp.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/dwarf_source.h"
#include "binary/symbols/suffixes.h"

#include <dwarf.h>

// Where the symbol of the function that held the pragma ends; NULL for any other symbol.
static const char *find_mark(const char *symbol)
{
	static const char *const marks[] = {"._omp_fn.", ".omp_outlined", ".omp_task_entry.",
					    "..omp_par"};
	if (!strstr(symbol, "omp_") || strstr(symbol, ".omp.reduction"))
		return NULL;
	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		const char *mark = strstr(symbol, marks[i]);
		if (mark)
			return mark;
	}
	return NULL;
}

static const char *die_symbol(Dwarf_Die *die)
{
	const char *name = die_string(die, DW_AT_name);
	return *name ? name : die_string(die, DW_AT_linkage_name);
}

bool die_is_outlined(Dwarf_Die *die)
{
	return find_mark(die_symbol(die));
}

// With -g, clang gives the body a second function, which has the line after the pragma.
static bool is_inner_body(const char *symbol)
{
	return strstr(symbol, "_debug__");
}

static bool is_outer_body(struct dwarf_units *units, Dwarf_Die *die)
{
	(void)units;
	return die_is_outlined(die) && !is_inner_body(die_symbol(die));
}

// A lambda, or a member of a local class, may end before the pragma.
static bool may_hold_pragma(struct dwarf_units *units, Dwarf_Die *die)
{
	if (dwarf_hasattr(die, DW_AT_declaration) ||
	    dwarf_hasattr_integrate(die, DW_AT_artificial) || *die_symbol(die) == '.' ||
	    die_is_outlined(die))
		return false;
	Dwarf_Die declaration = die_declaration(*die);
	for (Dwarf_Die *outer = &declaration; (outer = dwarf_parent_of(units, outer));) {
		if (dwarf_tag(outer) == DW_TAG_subprogram)
			return false;
	}
	return strncmp(die_string(die, DW_AT_linkage_name), "_ZZ", strlen("_ZZ")) != 0;
}

struct nearest {
	Dwarf_Die die;
	uint32_t line;	 // 0 if there is none
	bool has_rivals; // on the same line, as the instances of a template are
};

// Of the suitable functions in the body's unit and file, the last that starts before the body.
static struct nearest find_nearest(struct dwarf_units *units, Dwarf_Die *body,
				   bool (*suits)(struct dwarf_units *, Dwarf_Die *))
{
	struct nearest nearest = {0};
	uint32_t file = die_number(body, DW_AT_decl_file), last = die_number(body, DW_AT_decl_line);
	vec_for_each(named, &dwarf_unit_of(units, body)->named) {
		Dwarf_Die *die = &named->die;
		uint32_t line =
			dwarf_tag(die) == DW_TAG_subprogram ? die_number(die, DW_AT_decl_line) : 0;
		if (!line || line > last || line < nearest.line ||
		    die_number(die, DW_AT_decl_file) != file || !suits(units, die))
			continue;
		if (line > nearest.line)
			nearest = (struct nearest){*die, line};
		else
			nearest.has_rivals |=
				strcmp(die_string(die, DW_AT_linkage_name),
				       die_string(&nearest.die, DW_AT_linkage_name)) != 0;
	}
	return nearest;
}

static const char *without_template_arguments(struct intern_pool *strings, const char *name)
{
	scoped_free char *plain = xstrdup(name);
	char *end = plain;
	const char *last_closing = strrchr(name, '>') ?: name;
	for (int depth = 0; *name; name++) {
		if (*name == '<' && name < last_closing)
			depth++;
		else if (depth)
			depth -= *name == '>';
		else
			*end++ = *name;
	}
	*end = '\0';
	return intern_string(strings, plain);
}

// The name of the function whose source holds the body, by the debug information; or NULL.
static const char *declared_host(struct dwarf_units *units, Dwarf_Die *body, bool symbol_tells)
{
	int language = dwarf_unit_of(units, body)->language;
	if (symbol_tells && !language_is_fortran(language))
		return NULL;
	Dwarf_Die declaration = die_declaration(*body);
	for (Dwarf_Die *outer = &declaration; (outer = dwarf_parent_of(units, outer));) {
		if (dwarf_tag(outer) == DW_TAG_subprogram && !die_is_outlined(outer))
			return dwarf_describe_function(units, outer, language).name;
	}
	struct nearest host = find_nearest(units, body, may_hold_pragma);
	if (!host.line)
		return NULL;
	const char *name = dwarf_describe_function(units, &host.die, language).name;
	return host.has_rivals ? without_template_arguments(units->strings, name) : name;
}

// GCC declares no place for a body, but the first of the lines at its entry is the pragma's.
static void place_at_pragma(struct dwarf_units *units, Dwarf_Die *body, const char *symbol,
			    struct routine *routine)
{
	struct source_function *own = &routine->calls.items[0].callee;
	if (body && die_number(body, DW_AT_decl_line)) {
		if (is_inner_body(symbol))
			own->line = find_nearest(units, body, is_outer_body).line ?: own->line;
		return;
	}
	vec_for_each(row, &routine->lines) {
		if (row->address == routine->entry && row->line) {
			own->file = row->file;
			own->line = row->line;
			return;
		}
	}
}

void openmp_rename(struct dwarf_units *units, struct intern_pool *strings, Dwarf_Die *function,
		   const char *symbol, struct routine *routine)
{
	const char *mark = find_mark(symbol);
	if (!mark)
		return;
	place_at_pragma(units, function, symbol, routine);
	const char *host = function ? declared_host(units, function, mark > symbol) : NULL;
	if (!host && mark > symbol) {
		struct source_function named;
		demangle(symbol, (size_t)(mark - symbol), strings, &named);
		host = named.name;
	}
	if (!host)
		return;
	struct source_function *own = &routine->calls.items[0].callee;
	scoped_free char *stem = xstrndup(symbol, name_length_without_clones(symbol));
	const char *number = strrchr(stem, '.') ?: "";
	if (!*number || !number[1] || number[1 + strspn(number + 1, "0123456789")])
		number = "";
	scoped_free char *name =
		own->line ? xasprintf("%s$omp@%s:%u", host, path_basename(own->file), own->line)
			  : xasprintf("%s$omp%s", host, number);
	own->name = intern_string(strings, name);
}
