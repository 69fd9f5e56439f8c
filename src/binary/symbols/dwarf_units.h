// Finds compile units by address, and indexes each one when it is first needed.
#pragma once

#include "base/intern.h"
#include "binary/symbols/dwarf_package.h"

#define NO_DIE UINT32_MAX

// A function, or a namespace, type or module that can hold one.
struct named_die {
	Dwarf_Die die;
	uint32_t parent; // NO_DIE at the top
};

struct die_range {
	uint64_t start, end;
	Dwarf_Die die;
};

// Sorted by start.
struct die_ranges {
	struct die_range *items;
	size_t count, capacity;
};

// NULL if there is none.
Dwarf_Die *die_covering(const struct die_ranges *ranges, uint64_t address);

struct dwarf_unit {
	Dwarf_Die
		root; // holds the entries: in a .dwo file for split DWARF; zero if that is missing
	Dwarf_Die lined;		    // holds the line table
	const struct range_lists *packaged; // NULL if libdw found the entries itself
	int language;
	VEC(struct named_die) named; // in the file's order
	struct die_ranges functions;
};

// Set the members up to `packages`, leave the rest zero, and call dwarf_units_list.
struct dwarf_units {
	Dwarf *dwarf;
	const char *path;
	struct intern_pool *strings;
	struct dwarf_packages packages;
	bool lines_only;	  // entries cannot be read without a file that is missing
	const char *missing_file; // the first such, or NULL
	struct die_ranges unlisted;
	Dwarf_Aranges *listed;
	VEC(struct dwarf_unit *) units;
	struct map unit_by_handle, path_by_name;
};

void dwarf_units_list(struct dwarf_units *units);
void dwarf_units_deinit(struct dwarf_units *units);

// NULL if no unit covers the address.
struct dwarf_unit *dwarf_unit_at(struct dwarf_units *units, uint64_t address);
// The unit that holds an entry, which with dwz or link-time optimization may be any.
struct dwarf_unit *dwarf_unit_of(struct dwarf_units *units, Dwarf_Die *die);

// The function, namespace, type or module around one of those; NULL at the top of a unit.
Dwarf_Die *dwarf_parent_of(struct dwarf_units *units, Dwarf_Die *die);

// A file name of the unit's line table, made absolute and tidy. "" for NULL.
const char *dwarf_source_path(struct dwarf_units *units, Dwarf_Die *unit_die, const char *name);
