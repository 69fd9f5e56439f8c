#include "collect/record/address_space.h"

#include "collect/record/modules.h"

void address_space_deinit(struct address_space *space)
{
	vec_deinit(&space->mappings);
	space->program = NULL;
}

void address_space_copy(struct address_space *to, const struct address_space *from)
{
	to->mappings.count = 0;
	to->program = from->program;
	vec_for_each(mapping, &from->mappings)
		vec_push(&to->mappings, *mapping);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	size_t count = vec_count_at_most(&space->mappings, start, address);
	const struct mapping *last = count ? &space->mappings.items[count - 1] : NULL;
	return last && address < last->end ? last : NULL;
}

bool address_space_map(struct address_space *space, struct mapping mapping)
{
	const struct mapping *known = address_space_find(space, mapping.start);
	if (mapping.start >= mapping.end ||
	    (known && known->end >= mapping.end && known->module == mapping.module &&
	     known->bias == mapping.bias && known->origin.module == mapping.origin.module &&
	     known->origin.bias == mapping.origin.bias))
		return false;

	// The mappings from `first` up to `after` give way to what is left of them and the new one.
	size_t first = vec_count_at_most(&space->mappings, end, mapping.start);
	size_t after = vec_count_at_most(&space->mappings, start, mapping.end - 1);
	struct mapping pieces[3];
	size_t count = 0;
	if (first < after && space->mappings.items[first].start < mapping.start) {
		pieces[count] = space->mappings.items[first];
		pieces[count++].end = mapping.start;
	}
	pieces[count++] = mapping;
	if (first < after && space->mappings.items[after - 1].end > mapping.end) {
		pieces[count] = space->mappings.items[after - 1];
		pieces[count++].start = mapping.end;
	}
	size_t later = space->mappings.count - after;
	vec_reserve(&space->mappings, first + count + later);
	memmove(space->mappings.items + first + count, space->mappings.items + after,
		later * sizeof(mapping));
	memcpy(space->mappings.items + first, pieces, count * sizeof(mapping));
	space->mappings.count = first + count + later;
	return true;
}

struct code_origin address_space_origin_under(const struct address_space *space,
					      const struct mapping *mapping)
{
	for (size_t i = vec_count_at_most(&space->mappings, end, mapping->start);
	     i < space->mappings.count && space->mappings.items[i].start < mapping->end; i++) {
		const struct mapping *covered = &space->mappings.items[i];
		if (covered->origin.module)
			return covered->origin;
		if (covered->module->type == TRACE_MODULE_FILE)
			return (struct code_origin){covered->module, covered->bias};
	}
	return (struct code_origin){0};
}
