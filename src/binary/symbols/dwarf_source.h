// Fills a routine with what its compile unit says: lines, inlined calls and their names.
#pragma once

#include "binary/symbols/dwarf_units.h"

// The entry of each of a routine's calls.
struct call_dies {
	VEC(Dwarf_Die) dies;
};

// Adds the rows of the line table for the routine's ranges.
void dwarf_add_lines(struct dwarf_units *units, struct dwarf_unit *unit, struct routine *routine);
// Adds the calls that were inlined into the routine, without their callees, and the spans.
void dwarf_add_calls(struct dwarf_units *units, Dwarf_Die *function, struct routine *routine,
		     struct call_dies *calls);
// Describes a function, or the callee of an inlined call, in a unit of that language.
struct source_function dwarf_describe_function(struct dwarf_units *units, Dwarf_Die *die,
					       int language);
bool language_is_fortran(int language);
