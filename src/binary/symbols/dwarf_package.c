#include "binary/symbols/dwarf_package.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "binary/symbols/section_table.h"

#include <dwarf.h>

// A program that was built with .dwo files has no package, however many of its units ask.
enum { MOST_FAILED_SEARCHES = 8, MOST_PACKAGES = 16, MOST_COLUMNS = 16, MOST_PROBES = 1 << 12 };
enum { GNU_VERSION = 2, STANDARD_VERSION = 5 };

// The package has a share of the first four for each unit, and its strings are common to all.
enum part { INFO, ABBREVIATIONS, STRING_OFFSETS, RANGE_LISTS, STRINGS, ADDRESSES, PARTS };

static const struct {
	const char *name, *packaged_name;
	uint32_t column; // its number in the index
} parts[PARTS] = {
	[INFO] = {".debug_info", ".debug_info.dwo", 1},
	[ABBREVIATIONS] = {".debug_abbrev", ".debug_abbrev.dwo", 3},
	[STRING_OFFSETS] = {".debug_str_offsets", ".debug_str_offsets.dwo", 6},
	[RANGE_LISTS] = {".debug_rnglists", ".debug_rnglists.dwo", 8},
	[STRINGS] = {".debug_str", ".debug_str.dwo"},
	[ADDRESSES] = {".debug_addr"},
};

// Or a .dwo file, which has no index since all of it is one unit's.
struct dwarf_package {
	struct elf_file file;
	struct dwarf_file unpacked;
	struct bytes index, sections[ADDRESSES];
};

struct packaged_unit {
	struct elf_file file;
	Dwarf *dwarf;
	struct range_lists lists;
};

static void packaged_unit_deinit(struct packaged_unit *unit)
{
	dwarf_end(unit->dwarf);
	elf_file_deinit(&unit->file);
}

static void free_packages(dwarf_package_list *list)
{
	vec_for_each(package, list) {
		dwarf_file_deinit(&(*package)->unpacked);
		elf_file_deinit(&(*package)->file);
		free(*package);
	}
	vec_deinit(list);
}

void dwarf_packages_deinit(struct dwarf_packages *packages)
{
	vec_for_each(unit, &packages->units) {
		packaged_unit_deinit(*unit);
		free(*unit);
	}
	vec_deinit(&packages->units);
	free_packages(&packages->open);
	free_packages(&packages->single);
	map_deinit(&packages->single_by_id);
}

static uint64_t item_at(struct reader table, uint64_t number, size_t item_bytes)
{
	reader_take(&table, number * item_bytes);
	return reader_uint(&table, item_bytes);
}

// The index is a hash table from ids to rows, and then each row's offsets and sizes by column.
// Fills in where the unit's shares are, or returns false if it has no row.
static bool look_up(struct bytes index, uint64_t id, struct address_range shares[STRINGS])
{
	struct reader in = reader_of(index.data, index.size);
	uint32_t version = reader_le32(&in);
	uint64_t columns = reader_le32(&in), rows = reader_le32(&in), slots = reader_le32(&in);
	if ((version != GNU_VERSION && version != STANDARD_VERSION) || columns > MOST_COLUMNS)
		return false;
	struct reader ids = reader_slice(&in, slots * sizeof(id));
	struct reader row_numbers = reader_slice(&in, slots * sizeof(uint32_t));
	struct reader headings = reader_slice(&in, columns * sizeof(uint32_t));
	struct reader offsets = reader_slice(&in, rows * columns * sizeof(uint32_t));
	struct reader sizes = reader_slice(&in, rows * columns * sizeof(uint32_t));
	uint64_t slot = id & (slots - 1), row = 0;
	for (uint64_t left = MIN(slots, (uint64_t)MOST_PROBES); !in.overrun; left--) {
		row = left ? item_at(row_numbers, slot, sizeof(uint32_t)) : 0;
		if (!row || item_at(ids, slot, sizeof(id)) == id)
			break;
		slot = (slot + (id >> 32 | 1)) & (slots - 1);
	}
	if (!row || row > rows)
		return false;
	for (uint64_t cell = (row - 1) * columns; headings.left; cell++) {
		uint32_t heading = reader_le32(&headings);
		uint64_t start = item_at(offsets, cell, sizeof(uint32_t));
		// GNU's form has another use for the number of the range lists.
		for (size_t i = 0; i < (version == GNU_VERSION ? RANGE_LISTS : STRINGS); i++) {
			if (heading == parts[i].column)
				shares[i] = (struct address_range){
					start, start + item_at(sizes, cell, sizeof(uint32_t))};
		}
	}
	return true;
}

static bool holds_unit(const struct elf_file *file, uint64_t id)
{
	scoped(dwarf_file) struct dwarf_file unpacked = {0};
	struct address_range shares[STRINGS];
	return look_up(dwarf_file_read_section(&unpacked, file, ".debug_cu_index"), id, shares);
}

static void read_parts(struct dwarf_file *unpacked, const struct elf_file *file,
		       struct bytes sections[ADDRESSES])
{
	for (size_t i = 0; i < ADDRESSES; i++)
		sections[i] = dwarf_file_read_section(unpacked, file, parts[i].packaged_name);
	// libdw takes it on trust that the last string ends.
	struct bytes *strings = &sections[STRINGS];
	while (strings->size && strings->data[strings->size - 1])
		strings->size--;
}

// Takes over the file.
static struct dwarf_package *add_package(dwarf_package_list *list, struct elf_file file)
{
	elf_file_release_fd(&file);
	struct dwarf_package *package = xcalloc(1, sizeof(*package));
	vec_push(list, package);
	package->file = file;
	package->index = dwarf_file_read_section(&package->unpacked, &file, ".debug_cu_index");
	read_parts(&package->unpacked, &file, package->sections);
	return package;
}

static struct dwarf_package *open_package(struct dwarf_packages *packages, uint64_t id)
{
	if (packages->failed_searches == MOST_FAILED_SEARCHES ||
	    packages->open.count == MOST_PACKAGES)
		return NULL;
	struct elf_file file = {0};
	find_package_file(packages->search, packages->program, holds_unit, id, &file);
	if (!file.elf) {
		packages->failed_searches++;
		return NULL;
	}
	return add_package(&packages->open, file);
}

static struct dwarf_package *package_of(struct dwarf_packages *packages, uint64_t id,
					struct address_range shares[STRINGS])
{
	vec_for_each(package, &packages->open) {
		if (look_up((*package)->index, id, shares))
			return *package;
	}
	struct dwarf_package *fresh = open_package(packages, id);
	return fresh && look_up(fresh->index, id, shares) ? fresh : NULL;
}

static struct bytes share_of(struct bytes whole, uint64_t start, uint64_t end)
{
	return start < MIN(end, whole.size)
		       ? (struct bytes){whole.data + start, MIN(end, whole.size) - start}
		       : (struct bytes){0};
}

// The skeleton says where the unit's share of one of the program's own sections starts.
static struct bytes program_share(const struct dwarf_packages *packages, const char *kind,
				  Dwarf_Die *skeleton, unsigned base)
{
	Dwarf_Attribute attribute;
	Dwarf_Word start = 0;
	dwarf_formudata(dwarf_attr(skeleton, base, &attribute), &start);
	return share_of(dwarf_section_in_use(packages->program, kind), start, UINT64_MAX);
}

// The file itself is only headers: its sections are pointed at the bytes where they lie.
static void open_unit(struct packaged_unit *unit, const struct bytes contents[PARTS])
{
	Elf64_Ehdr header = {
		{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
		.e_type = ET_REL,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(header)};
	scoped_vec made_section_list sections = {0};
	for (size_t i = 0; i < PARTS; i++) {
		GElf_Shdr section = {.sh_type = contents[i].size ? SHT_PROGBITS : SHT_NOBITS,
				     .sh_size = 1};
		vec_push(&sections, (struct made_section){parts[i].name, section});
	}
	struct buffer memory = {0};
	buffer_append(&memory, &header, sizeof(header));
	append_section_table(&memory, &sections);
	if (!elf_file_open_memory(&unit->file, &memory, ""))
		return;
	for (size_t i = 0; i < PARTS; i++) {
		if (contents[i].size)
			dwarf_point_section_at(elf_getscn(unit->file.elf, i + 1), contents[i]);
	}
	unit->dwarf = dwarf_begin_elf(unit->file.elf, DWARF_C_READ, NULL);
}

// An offset wraps around in a package of over 4 GB, and leads to some other unit. In a .dwo file,
// units of types may come first.
static bool find_root(const struct packaged_unit *unit, uint64_t id, Dwarf_Die *root)
{
	uint8_t type;
	uint64_t found_id;
	for (Dwarf_CU *each = NULL; unit->dwarf && dwarf_get_units(unit->dwarf, each, &each, NULL,
								   &type, NULL, NULL) == 0;) {
		if (type == DW_UT_split_compile)
			return !dwarf_cu_info(each, NULL, NULL, root, NULL, &found_id, NULL,
					      NULL) &&
			       found_id == id;
	}
	return false;
}

static bool is_file_of_unit(const struct elf_file *file, uint64_t id)
{
	scoped(dwarf_file) struct dwarf_file unpacked = {0};
	struct bytes contents[PARTS] = {0};
	read_parts(&unpacked, file, contents);
	scoped(packaged_unit) struct packaged_unit unit = {0};
	open_unit(&unit, contents);
	return find_root(&unit, id, &(Dwarf_Die){0});
}

// Each is kept once, however many skeletons have its id.
static struct dwarf_package *split_file_of(struct dwarf_packages *packages, uint64_t id,
					   const char *built_as,
					   struct address_range shares[STRINGS])
{
	uint32_t known = map_get(&packages->single_by_id, id);
	if (known == MAP_NONE) {
		struct elf_file file = {0};
		find_split_file(packages->search, packages->program, built_as, is_file_of_unit, id,
				&file);
		if (!file.elf)
			return NULL;
		known = (uint32_t)packages->single.count;
		add_package(&packages->single, file);
		map_put(&packages->single_by_id, id, known);
	}
	for (size_t i = 0; i < STRINGS; i++)
		shares[i] = (struct address_range){0, UINT64_MAX};
	return packages->single.items[known];
}

bool dwarf_packages_find(struct dwarf_packages *packages, Dwarf_Die *skeleton, const char *built_as,
			 Dwarf_Die *root, const struct range_lists **lists)
{
	Dwarf_Half version = 0;
	uint64_t id = 0;
	uint8_t address_bytes = 0, offset_bytes = 0;
	dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &id, &address_bytes, &offset_bytes);
	struct address_range shares[STRINGS] = {0};
	const struct dwarf_package *package =
		package_of(packages, id, shares) ?: split_file_of(packages, id, built_as, shares);
	if (!package)
		return false;
	struct bytes contents[PARTS];
	for (size_t i = 0; i < STRINGS; i++)
		contents[i] = share_of(package->sections[i], shares[i].start, shares[i].end);
	contents[STRINGS] = package->sections[STRINGS];
	bool is_gnu = version < STANDARD_VERSION;
	contents[ADDRESSES] = program_share(packages, "addr", skeleton,
					    is_gnu ? DW_AT_GNU_addr_base : DW_AT_addr_base);

	struct packaged_unit *unit = xcalloc(1, sizeof(*unit));
	vec_push(&packages->units, unit);
	open_unit(unit, contents);
	if (!find_root(unit, id, root))
		return false;
	unit->lists = (struct range_lists){
		contents[INFO],
		is_gnu ? program_share(packages, "ranges", skeleton, DW_AT_GNU_ranges_base)
		       : contents[RANGE_LISTS],
		.is_gnu = is_gnu, .address_bytes = address_bytes, .offset_bytes = offset_bytes};
	dwarf_lowpc(skeleton, &unit->lists.base);
	*lists = &unit->lists;
	return true;
}
