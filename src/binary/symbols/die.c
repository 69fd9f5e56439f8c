#include "binary/symbols/die.h"

#include <dwarf.h>

enum { MOST_DIE_DEPTH = 1024, MOST_LINKS = 16 };

void die_walk_deinit(struct die_walk *walk)
{
	vec_deinit(&walk->ancestors);
}

bool die_walk_next(struct die_walk *walk, bool enter)
{
	Dwarf_Die next;
	if (enter && walk->ancestors.count < MOST_DIE_DEPTH &&
	    dwarf_child(&walk->die, &next) == 0) {
		vec_push(&walk->ancestors, walk->die);
		walk->die = next;
		return true;
	}
	// A damaged sibling link may point back into what was already visited.
	const char *reached = walk->die.addr;
	while (walk->ancestors.count) {
		if (dwarf_siblingof(&walk->die, &next) == 0 && (const char *)next.addr > reached) {
			walk->die = next;
			return true;
		}
		walk->die = walk->ancestors.items[--walk->ancestors.count];
	}
	return false;
}

bool die_next_range(Dwarf_Die *die, struct range_walk *walk, struct address_range *range)
{
	while ((walk->offset = dwarf_ranges(die, walk->offset, &walk->base, &range->start,
					    &range->end)) > 0) {
		// Linkers move the code that they discard to address 0 or 1.
		if (range->start > 1 && range->start < range->end)
			return true;
	}
	return false;
}

Dwarf_Die die_declaration(Dwarf_Die die)
{
	Dwarf_Attribute link;
	Dwarf_Die next;
	for (int i = 0; i < MOST_LINKS &&
			(dwarf_attr(&die, DW_AT_abstract_origin, &link) ||
			 dwarf_attr(&die, DW_AT_specification, &link)) &&
			dwarf_formref_die(&link, &next);
	     i++)
		die = next;
	return die;
}

const char *die_string(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute)) ?: "";
}

uint32_t die_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value)
		       ? 0
		       : (uint32_t)value;
}
