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

// Where the list that an attribute refers to starts, or 0.
static uint64_t find_list(const struct range_lists *unit, const Dwarf_Attribute *attribute)
{
	struct reader value = reader_of(unit->entries.data, unit->entries.size);
	reader_take(&value, (uintptr_t)attribute->valp - (uintptr_t)unit->entries.data);
	if (attribute->form != DW_FORM_rnglistx)
		return reader_uint(&value, unit->offset_bytes);
	// A table of offsets follows the header, and they count from there.
	size_t header_bytes = unit->offset_bytes == sizeof(uint64_t) ? 20 : 12;
	struct reader table = reader_of(unit->lists.data, unit->lists.size);
	reader_take(&table, header_bytes + reader_uleb(&value) * unit->offset_bytes);
	uint64_t offset = reader_uint(&table, unit->offset_bytes);
	return table.overrun ? 0 : header_bytes + offset;
}

// Pairs of distances from the base, or the highest address and a new base. Returns where the next
// is, or 0 at the end.
static ptrdiff_t read_gnu_range(struct range_walk *walk, struct address_range *range)
{
	const struct range_lists *unit = walk->packaged;
	struct reader in = reader_of(unit->lists.data, unit->lists.size);
	reader_take(&in, (uint64_t)walk->offset);
	for (;;) {
		uint64_t start = reader_uint(&in, unit->address_bytes);
		uint64_t end = reader_uint(&in, unit->address_bytes);
		if (in.overrun || (!start && !end))
			return 0;
		if (start != UINT64_MAX >> (64 - 8 * unit->address_bytes)) {
			*range = (struct address_range){walk->base + start, walk->base + end};
			return in.next - unit->lists.data;
		}
		walk->base = end;
	}
}

static ptrdiff_t read_range(Dwarf_Die *die, struct range_walk *walk, struct address_range *range)
{
	const struct range_lists *unit = walk->packaged;
	Dwarf_Attribute attribute;
	if (unit && dwarf_attr(die, DW_AT_ranges, &attribute)) {
		if (!walk->offset) {
			uint64_t list = find_list(unit, &attribute);
			if (list >= unit->lists.size || (!list && !unit->is_gnu))
				return 0;
			*walk = (struct range_walk){unit, (ptrdiff_t)list, unit->base};
		}
		if (unit->is_gnu)
			return read_gnu_range(walk, range);
	}
	return dwarf_ranges(die, walk->offset, &walk->base, &range->start, &range->end);
}

bool die_next_range(Dwarf_Die *die, struct range_walk *walk, struct address_range *range)
{
	while ((walk->offset = read_range(die, walk, range)) > 0) {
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
