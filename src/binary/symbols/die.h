// Steps through DWARF's entries and their attributes.
#pragma once

#include "base/reader.h"
#include "binary/symbols/routine.h"

#include <elfutils/libdw.h>

// Visits the entries below one, in order and without recursion. Start with `die` at that one.
struct die_walk {
	Dwarf_Die die;
	VEC(Dwarf_Die) ancestors;
};

void die_walk_deinit(struct die_walk *walk);
// Moves on, into the current entry's children if `enter`.
bool die_walk_next(struct die_walk *walk, bool enter);

// libdw does not know the skeleton of a unit from a package, which tells how to read its ranges.
struct range_lists {
	struct bytes entries, lists; // the unit's share of each section
	Dwarf_Addr base;
	bool is_gnu;
	uint8_t address_bytes, offset_bytes;
};

// Zero is the start, with `packaged` set for an entry of such a unit.
struct range_walk {
	const struct range_lists *packaged;
	ptrdiff_t offset;
	Dwarf_Addr base;
};

bool die_next_range(Dwarf_Die *die, struct range_walk *walk, struct address_range *range);

// Only the declaration stands inside its class or namespace.
Dwarf_Die die_declaration(Dwarf_Die die);

// An attribute of the entry or of its origin or declaration; "" or 0 if there is none.
const char *die_string(Dwarf_Die *die, unsigned name);
uint32_t die_number(Dwarf_Die *die, unsigned name);
