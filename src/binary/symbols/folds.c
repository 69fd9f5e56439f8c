#include "binary/symbols/folds.h"

#include "base/cleanup.h"
#include "base/folded_name.h"
#include "base/macros.h"
#include "base/text.h"
#include "binary/symbols/demangle.h"

#include <dwarf.h>
#include <xxhash.h>

enum {
	MOST_IN_NAME = 4,
	MOST_IN_FULL_NAME = 64,
	MOST_SEARCHED_BYTES = 32 << 20, // of debug information, which is otherwise read as needed
};

struct fold_members {
	VEC(struct source_function) list;
	struct map is_listed; // by full name
};

static void fold_members_deinit(struct fold_members *members)
{
	vec_deinit(&members->list);
	map_deinit(&members->is_listed);
}

void folds_deinit(struct folds *folds)
{
	map_deinit(&folds->defined);
	map_deinit(&folds->indexed_units);
}

static uint64_t key_of(const struct dwarf_unit *unit, const char *name)
{
	return XXH3_64bits_withSeed(name, name_length_without_clones(name), (uintptr_t)unit);
}

// A function that was folded away keeps its entry, and only assemblers give one to an alias.
static void index_unit(struct folds *folds, struct dwarf_unit *unit)
{
	if (unit->language == DW_LANG_Mips_Assembler ||
	    map_get(&folds->indexed_units, (uintptr_t)unit) != MAP_NONE)
		return;
	map_put(&folds->indexed_units, (uintptr_t)unit, true);
	vec_for_each(named, &unit->named) {
		Dwarf_Die *die = &named->die;
		if (dwarf_tag(die) != DW_TAG_subprogram || dwarf_hasattr(die, DW_AT_declaration) ||
		    dwarf_hasattr(die, DW_AT_inline))
			continue;
		const char *name = die_string(die, DW_AT_linkage_name);
		name = *name ? name : die_string(die, DW_AT_name);
		map_put(&folds->defined, key_of(unit, name), true);
		map_put(&folds->defined, key_of(NULL, name), true);
	}
}

static bool index_all_units(struct folds *folds)
{
	struct dwarf_units *units = &folds->binary->units;
	Dwarf_Die die;
	if (!units->dwarf || units->lines_only)
		return false;
	for (int pass = 0; pass < 2; pass++) {
		for (Dwarf_CU *unit = NULL;
		     dwarf_get_units(units->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
			if (die.addr && dwarf_dieoffset(&die) > MOST_SEARCHED_BYTES)
				return false;
			if (die.addr && pass)
				index_unit(folds, dwarf_unit_of(units, &die));
		}
	}
	return true;
}

// GNU ld never does. The others leave their names in the file.
static bool linker_can_fold(const struct elf_file *file)
{
	struct bytes comment = elf_section_named(file, ".comment");
	return elf_section_named(file, ".note.gnu.gold-version").size ||
	       (comment.size && (memmem(comment.data, comment.size, "LLD ", strlen("LLD ")) ||
				 memmem(comment.data, comment.size, "mold ", strlen("mold "))));
}

// GCC's entries for these have no mangled name to find them by. Nobody makes aliases of them.
static bool is_local_to_cxx_file(const char *symbol)
{
	return starts_with(symbol, "_ZL") || starts_with(symbol, "_ZZ") ||
	       strstr(symbol, "_GLOBAL__N_");
}

// In C, an alias or its target is weak or starts with an underscore.
static bool looks_like_own_function(const struct symbol *symbol)
{
	return starts_with(symbol->name, "_Z") || starts_with(symbol->name, "_R") ||
	       (*symbol->name != '_' && symbol->binding != STB_WEAK);
}

static bool is_own_function(struct folds *folds, struct dwarf_unit *unit,
			    const struct symbol *symbol, bool knows_all_units)
{
	if (is_local_to_cxx_file(symbol->name))
		return true;
	if (unit && map_get(&folds->defined, key_of(unit, symbol->name)) != MAP_NONE)
		return true;
	if (knows_all_units)
		return map_get(&folds->defined, key_of(NULL, symbol->name)) != MAP_NONE;
	return folds->linker_folds && looks_like_own_function(symbol);
}

// The variants of a constructor, and the copies of a function, read the same.
static void add_member(struct fold_members *members, struct binary *binary, const char *symbol)
{
	struct source_function member;
	demangle(symbol, name_length_without_clones(symbol), &binary->strings, &member);
	uint32_t fresh = (uint32_t)members->list.count;
	if (map_intern(&members->is_listed, (uintptr_t)member.full_name, fresh) == fresh)
		vec_push(&members->list, member);
}

static bool names_differ(struct binary *binary, struct symbol_run run)
{
	scoped(fold_members) struct fold_members members = {0};
	for (size_t i = 0; i < run.count && members.list.count < 2; i++)
		add_member(&members, binary, run.first[i].name);
	return members.list.count > 1;
}

static const char *joined_names(struct binary *binary, const struct fold_members *members,
				bool in_full)
{
	scoped(buffer) struct buffer text = {0};
	size_t count = members->list.count, most = in_full ? MOST_IN_FULL_NAME : MOST_IN_NAME;
	for (size_t i = 0; i < MIN(count, most); i++) {
		const struct source_function *member = &members->list.items[i];
		buffer_printf(&text, "%s%s", i ? FOLDED_SEPARATOR : "",
			      in_full ? member->full_name : member->name);
	}
	if (count > most)
		buffer_printf(&text, FOLDED_SEPARATOR "%zu more", count - most);
	buffer_printf(&text, FOLDED_MARK);
	return intern_string(&binary->strings, buffer_text(&text));
}

void folds_rename(struct folds *folds, struct dwarf_unit *unit, uint64_t entry,
		  struct source_function *function)
{
	struct binary *binary = folds->binary;
	struct symbol_run run = symbols_sharing(&binary->symbols, entry);
	if (!names_differ(binary, run))
		return;
	if (!folds->is_prepared) {
		folds->is_prepared = true;
		folds->linker_folds =
			linker_can_fold(&binary->module) || linker_can_fold(&binary->debug);
		folds->knows_all_units = folds->linker_folds && index_all_units(folds);
	}
	if (unit)
		index_unit(folds, unit);
	scoped(fold_members) struct fold_members members = {0};
	for (size_t i = 0; i < run.count; i++) {
		if (is_own_function(folds, unit, &run.first[i], unit && folds->knows_all_units))
			add_member(&members, binary, run.first[i].name);
	}
	if (members.list.count < 2)
		return;
	function->name = joined_names(binary, &members, false);
	function->full_name = joined_names(binary, &members, true);
	// Copies that were inlined are known to be of one of them, and stay apart.
	function->identity = "";
}
