#include "binary/symbols/dwarf_units.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"

#include <dwarf.h>
#include <sys/stat.h>

void dwarf_units_deinit(struct dwarf_units *units)
{
	vec_for_each(unit, &units->units) {
		vec_deinit(&(*unit)->named);
		vec_deinit(&(*unit)->functions);
		free(*unit);
	}
	vec_deinit(&units->units);
	vec_deinit(&units->unlisted);
	map_deinit(&units->unit_by_handle);
	map_deinit(&units->path_by_name);
	dwarf_packages_deinit(&units->packages);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct die_range *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(b->die.addr, a->die.addr);
}

static void add_ranges(struct die_ranges *ranges, Dwarf_Die *die,
		       const struct range_lists *packaged)
{
	struct address_range range;
	for (struct range_walk walk = {packaged}; die_next_range(die, &walk, &range);)
		vec_push(ranges, (struct die_range){range.start, range.end, *die});
}

Dwarf_Die *die_covering(const struct die_ranges *ranges, uint64_t address)
{
	size_t after = vec_count_at_most(ranges, start, address);
	return after && address < ranges->items[after - 1].end ? &ranges->items[after - 1].die
							       : NULL;
}

static bool can_hold_functions(int tag)
{
	return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static void index_entries(struct dwarf_unit *unit)
{
	scoped(die_walk) struct die_walk walk = {.die = unit->root};
	scoped_vec VEC(uint32_t) holders = {0}; // by depth
	vec_push(&holders, NO_DIE);
	for (bool enter = true; die_walk_next(&walk, enter);) {
		holders.count = walk.ancestors.count;
		uint32_t holder = vec_last(&holders);
		int tag = dwarf_tag(&walk.die);
		enter = tag == DW_TAG_lexical_block;
		if (can_hold_functions(tag)) {
			holder = (uint32_t)vec_push(&unit->named,
						    (struct named_die){walk.die, holder});
			bool declared = dwarf_hasattr(&walk.die, DW_AT_declaration);
			enter = tag != DW_TAG_subprogram || !declared;
			if (tag == DW_TAG_subprogram && !declared)
				add_ranges(&unit->functions, &walk.die, unit->packaged);
		}
		vec_push(&holders, holder);
	}
	vec_sort(&unit->functions, compare_ranges);
}

static bool is_special_file(const char *folder, const char *subfolder, const char *name)
{
	scoped_free char *path = xasprintf("%s/%s/%s", folder, subfolder, name);
	struct stat status;
	return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

static void open_split_unit(struct dwarf_units *units, struct dwarf_unit *unit)
{
	const char *name = die_string(&unit->lined, DW_AT_dwo_name);
	name = *name ? name : die_string(&unit->lined, DW_AT_GNU_dwo_name);
	const char *built_in = die_string(&unit->lined, DW_AT_comp_dir);
	scoped_free char *built_as =
		*name == '/' || !*built_in ? xstrdup(name) : xasprintf("%s/%s", built_in, name);
	if (dwarf_packages_find(&units->packages, &unit->lined, built_as, &unit->root,
				&unit->packaged))
		return;
	scoped_free char *home =
		xstrndup(units->path, (size_t)(path_basename(units->path) - units->path));
	scoped_free char *real = realpath(units->path, NULL);
	scoped_free char *package = xasprintf("%s.dwp", real ?: units->path);
	unit->root = (Dwarf_Die){0};
	// libdw opens these places as they are, and would wait for ever on a FIFO.
	if (!is_special_file("", "", name) && !is_special_file("", built_in, name) &&
	    !is_special_file(home, "", name) && !is_special_file(home, built_in, name) &&
	    !is_special_file("", "", package))
		dwarf_cu_info(unit->lined.cu, NULL, NULL, NULL, &unit->root, NULL, NULL, NULL);
	if (unit->root.addr || units->missing_file)
		return;
	scoped_free char *either = xasprintf("%s, or %s.dwp of the same build",
					     dwarf_source_path(units, &unit->lined, name),
					     path_basename(units->packages.search->wanted->path));
	units->missing_file = intern_string(units->strings, either);
}

struct dwarf_unit *dwarf_unit_of(struct dwarf_units *units, Dwarf_Die *die)
{
	uint32_t fresh = (uint32_t)units->units.count;
	uint32_t known = map_intern(&units->unit_by_handle, (uintptr_t)die->cu, fresh);
	if (known != fresh)
		return units->units.items[known];
	struct dwarf_unit *unit = xcalloc(1, sizeof(*unit));
	vec_push(&units->units, unit);
	uint8_t type = 0;
	dwarf_cu_info(die->cu, NULL, &type, &unit->lined, NULL, NULL, NULL, NULL);
	if (units->lines_only)
		return unit;
	unit->root = unit->lined;
	if (type == DW_UT_skeleton)
		open_split_unit(units, unit);
	if (unit->root.addr) {
		map_put(&units->unit_by_handle, (uintptr_t)unit->root.cu, fresh);
		unit->language = dwarf_srclang(&unit->root);
		index_entries(unit);
	}
	return unit;
}

// Clang writes no .debug_aranges, so the units that it leaves out are asked themselves.
void dwarf_units_list(struct dwarf_units *units)
{
	size_t count = 0;
	dwarf_getaranges(units->dwarf, &units->listed, &count);
	scoped(map) struct map is_listed = {0};
	Dwarf_Off offset;
	for (size_t i = 0; i < count; i++) {
		if (dwarf_getarangeinfo(dwarf_onearange(units->listed, i), NULL, NULL, &offset) ==
		    0)
			map_put(&is_listed, offset, true);
	}
	Dwarf_Die die;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(units->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		if (die.addr && map_get(&is_listed, dwarf_dieoffset(&die)) == MAP_NONE)
			add_ranges(&units->unlisted, &die, NULL);
	}
	vec_sort(&units->unlisted, compare_ranges);
}

struct dwarf_unit *dwarf_unit_at(struct dwarf_units *units, uint64_t address)
{
	Dwarf_Addr start;
	Dwarf_Off offset;
	Dwarf_Die die;
	Dwarf_Arange *listed = dwarf_getarange_addr(units->listed, address);
	if (dwarf_getarangeinfo(listed, &start, NULL, &offset) == 0 && start > 1 &&
	    dwarf_offdie(units->dwarf, offset, &die))
		return dwarf_unit_of(units, &die);
	Dwarf_Die *unlisted = die_covering(&units->unlisted, address);
	return unlisted ? dwarf_unit_of(units, unlisted) : NULL;
}

Dwarf_Die *dwarf_parent_of(struct dwarf_units *units, Dwarf_Die *die)
{
	const struct dwarf_unit *unit = dwarf_unit_of(units, die);
	size_t after = vec_count_at_most(&unit->named, die.addr, die->addr);
	const struct named_die *named = after ? &unit->named.items[after - 1] : NULL;
	if (!named || named->die.addr != die->addr || named->parent == NO_DIE)
		return NULL;
	return &unit->named.items[named->parent].die;
}

// Drops ".", "x/.." and repeated slashes in place, and returns the new length.
static size_t tidy_path(char *path)
{
	char *first = path + (*path == '/'), *fixed = first, *out = first;
	for (const char *word = first, *end; *word; word = end + strspn(end, "/")) {
		end = strchrnul(word, '/');
		size_t length = (size_t)(end - word);
		bool up = length == 2 && memcmp(word, "..", 2) == 0;
		if (up && out > fixed) {
			out = memrchr(fixed, '/', (size_t)(out - fixed)) ?: fixed;
		} else if (length > 1 || (length == 1 && *word != '.')) {
			if (out > first)
				*out++ = '/';
			out = (char *)memmove(out, word, length) + length;
			fixed = up ? out : fixed;
		}
	}
	return (size_t)(out - path);
}

const char *dwarf_source_path(struct dwarf_units *units, Dwarf_Die *unit_die, const char *name)
{
	if (!name || !*name)
		return "";
	uint32_t number = map_get(&units->path_by_name, (uintptr_t)name);
	if (number == MAP_NONE) {
		const char *folder = die_string(unit_die, DW_AT_comp_dir);
		size_t length = strlen(folder);
		// libdw has already joined the folder to some names, which shows only if it is
		// relative.
		bool joined = *name == '/' || !length ||
			      (strncmp(name, folder, length) == 0 && name[length] == '/');
		scoped_free char *path = joined ? xstrdup(name) : xasprintf("%s/%s", folder, name);
		number = intern_bytes(units->strings, path, tidy_path(path));
		map_put(&units->path_by_name, (uintptr_t)name, number);
	}
	return units->strings->entries.items[number].bytes;
}
