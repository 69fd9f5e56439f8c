#include "binary/symbols/binary_parts.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/go_source.h"
#include "binary/symbols/lost_sections.h"

// For what binary/elf/image.h does not read: a file of 32-bit Arm, or a debug file that stands in
// for its module. That one has lost its offsets, but linkers put each segment at the first offset
// that is congruent to its address.
static void read_other_segments(struct elf_image *image, const struct elf_file *file, bool is_debug)
{
	size_t count = 0;
	uint64_t next_offset = 0;
	elf_getphdrnum(file->elf, &count);
	GElf_Phdr header;
	for (int i = 0; i < (int)MIN(count, 1024) && gelf_getphdr(file->elf, i, &header); i++) {
		if (header.p_type != PT_LOAD)
			continue;
		struct elf_segment segment = {header.p_vaddr, header.p_offset, header.p_filesz};
		if (is_debug) {
			segment.offset = next_offset + ((header.p_vaddr - next_offset) &
							(MAX(header.p_align, 1) - 1));
			segment.file_bytes = header.p_memsz;
			next_offset = segment.offset + segment.file_bytes;
		}
		vec_push(&image->segments, segment);
	}
}

static void find_files(struct binary *binary)
{
	struct binary_status *status = &binary->status;
	find_module_file(&binary->search, &binary->module);
	restore_lost_sections(&binary->module);
	if (binary->module.elf)
		free(take_pointer(&binary->search.rejected));
	if (!elf_has_debug_info(&binary->module))
		find_debug_file(&binary->search, &binary->module, &binary->debug);
	status->found = binary->module.elf || binary->debug.elf;
	status->has_debug_info =
		elf_has_debug_info(&binary->module) || elf_has_debug_info(&binary->debug);
	status->has_symbols = elf_has_symbols(&binary->module) || elf_has_symbols(&binary->debug) ||
			      open_mini_debug_info(&binary->module, &binary->mini_debug);
	bool lacking = !binary->module.elf || !status->has_debug_info;
	status->rejected_path =
		intern_string(&binary->strings,
			      lacking && binary->search.rejected ? binary->search.rejected : "");
	status->unproven_path =
		binary->search.wanted->mapped_bytes ? binary->module.path ?: "" : "";
	status->missing_path = "";
	status->path = binary->module.path ?: "";
	status->debug_path = binary->debug.path ?: "";
	struct stat found;
	if (binary->module.elf && !fstat(binary->module.fd, &found)) {
		status->file_bytes = (uint64_t)found.st_size;
		status->modified_ns = file_modified_ns(&found);
	}
}

static void add_elf_symbols(const struct binary *binary, struct symbol_table *table)
{
	symbol_table_add_file(table, &binary->module);
	symbol_table_add_file(table, &binary->mini_debug);
	symbol_table_add_file(table, &binary->debug);
}

// A Go program keeps the names of its functions when it is stripped.
static void add_go_symbols(struct binary *binary)
{
	struct go_function function;
	for (size_t i = 0; i < go_table_count(&binary->go); i++) {
		if (!go_table_get(&binary->go, i, &function))
			continue;
		const char *name = go_name_at(&binary->go, function.name);
		if (*name && function.start < function.end)
			vec_push(&binary->symbols.symbols,
				 (struct symbol){function.start, function.end, function.start, name,
						 .binding = STB_LOCAL});
	}
}

struct binary *binary_open(const struct file_identity *wanted, const struct search_path *search)
{
	struct binary *binary = xcalloc(1, sizeof(*binary));
	binary->search = (struct file_search){search, wanted};
	find_files(binary);

	elf_image_init_memory(&binary->image, binary->module.bytes);
	binary->status.has_code = binary->image.machine;
	if (!binary->status.has_code)
		read_other_segments(&binary->image,
				    binary->module.elf ? &binary->module : &binary->debug,
				    !binary->module.elf);
	binary->frames.image = &binary->image;
	eh_frame_count(&binary->frames); // loads the index, which threads then share

	binary->go.image = &binary->image;
	binary->status.has_go_lines = go_table_count(&binary->go);

	add_elf_symbols(binary, &binary->symbols);
	if (!binary->status.has_symbols)
		add_go_symbols(binary);
	symbol_table_sort(&binary->symbols);
	imports_load(&binary->imports, &binary->module, &binary->image, &binary->symbols);
	binary->relocations = elf_section_named(&binary->module, ".rela.dyn");
	binary->got = elf_image_section(&binary->image, ".got");
	return binary;
}

const char *binary_data_name(struct binary *binary, uint64_t address, uint64_t *offset,
			     uint64_t *size)
{
	if (!binary->variables.of_data) {
		binary->variables.of_data = true;
		add_elf_symbols(binary, &binary->variables);
		symbol_table_sort(&binary->variables);
	}
	const struct symbol *symbol = symbol_covering(&binary->variables, address);
	if (!symbol)
		return NULL;
	*offset = address - symbol->start;
	*size = symbol->end - symbol->start;
	struct source_function names;
	demangle(symbol->name, strlen(symbol->name), &binary->strings, &names);
	return names.name;
}

static void open_shared_source(struct binary *binary, const struct elf_file *file,
			       struct bytes link)
{
	struct reader in = reader_of(link.data, link.size);
	const char *name = reader_string(&in);
	find_shared_debug_file(&binary->search, file, name, (struct bytes){in.next, in.left},
			       &binary->shared);
	if (binary->shared.elf)
		dwarf_file_init(&binary->shared_dwarf, &binary->shared);
	if (binary->shared_dwarf.dwarf) {
		dwarf_setalt(binary->dwarf.dwarf, binary->shared_dwarf.dwarf);
	} else {
		binary->units.lines_only = true;
		binary->units.missing_file = intern_string(&binary->strings, name);
	}
}

void binary_open_source(struct binary *binary)
{
	if (!binary->status.has_debug_info || binary->units.path)
		return;
	struct elf_file *file = binary->debug.elf ? &binary->debug : &binary->module;
	struct bytes link = elf_section_named(file, ".gnu_debugaltlink");
	dwarf_file_init(&binary->dwarf, file);
	binary->units = (struct dwarf_units){
		binary->dwarf.dwarf, file->path, &binary->strings, {&binary->search, file}};
	if (!binary->dwarf.dwarf)
		return;
	if (link.size)
		open_shared_source(binary, file, link);
	dwarf_units_list(&binary->units);
}

void binary_close_source(struct binary *binary)
{
	dwarf_units_deinit(&binary->units);
	dwarf_file_deinit(&binary->dwarf);
	dwarf_file_deinit(&binary->shared_dwarf);
	elf_file_deinit(&binary->shared);
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	binary_close_source(binary);
	free(binary->search.rejected);
	elf_file_deinit(&binary->module);
	elf_file_deinit(&binary->debug);
	elf_file_deinit(&binary->mini_debug);
	elf_image_deinit(&binary->image);
	eh_frame_deinit(&binary->frames);
	go_table_deinit(&binary->go);
	map_deinit(&binary->target_names);
	vec_deinit(&binary->pieces);
	map_deinit(&binary->divided_gaps);
	symbol_table_deinit(&binary->symbols);
	symbol_table_deinit(&binary->variables);
	imports_deinit(&binary->imports);
	intern_pool_deinit(&binary->strings);
	free(binary);
}

const struct binary_status *binary_status(const struct binary *binary)
{
	return &binary->status;
}

bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address)
{
	return elf_image_address_of(&binary->image, offset, address);
}

uint16_t binary_machine(const struct binary *binary)
{
	return binary->image.machine;
}

struct bytes binary_bytes_at(const struct binary *binary, uint64_t address)
{
	return elf_image_bytes_at(&binary->image, address);
}

const char *binary_callee_name(const struct binary *binary, uint64_t address)
{
	const struct symbol *symbol = symbol_starting_at(&binary->symbols, address);
	if (symbol)
		return symbol->name;
	const struct import *import = import_stub_covering(&binary->imports, address)
					      ?: import_slot_at(&binary->imports, address);
	return import ? import->name : NULL;
}

// A lookup writes to buffers, so each has its own beside the shared index. The programs of the
// entry are gone when this returns.
static bool read_unwind_entry(const struct binary *binary, size_t entry, struct fde *fde)
{
	struct eh_frame frames = binary->frames;
	frames.fde = (struct buffer){0};
	frames.cies[0] = frames.cies[1] = (struct loaded_cie){0};
	bool valid = entry < frames.entries.count && eh_frame_get(&frames, entry, fde);
	buffer_deinit(&frames.cies[0].record);
	buffer_deinit(&frames.cies[1].record);
	buffer_deinit(&frames.fde);
	return valid;
}

static size_t unwind_entries_up_to(const struct binary *binary, uint64_t address)
{
	struct eh_frame loaded = binary->frames;
	return eh_frame_count_up_to(&loaded, address);
}

uint64_t binary_exception_table(const struct binary *binary, uint64_t address)
{
	struct fde fde;
	bool covered = read_unwind_entry(binary, unwind_entries_up_to(binary, address) - 1, &fde) &&
		       address < fde.end;
	return covered ? fde.exception_table : 0;
}

uint64_t binary_pointer_at(const struct binary *binary, uint64_t address)
{
	struct bytes stored = binary_bytes_at(binary, address);
	struct reader in = reader_of(stored.data, stored.size);
	uint64_t pointer = binary->image.is_32_bit ? reader_le32(&in) : reader_le64(&in);
	// lld leaves the value to the relocation. Relative ones come first, sorted by address.
	for (size_t low = 0, high = binary->relocations.size / sizeof(Elf64_Rela);
	     !pointer && low < high;) {
		size_t middle = low + (high - low) / 2;
		Elf64_Rela relocation;
		memcpy(&relocation, binary->relocations.data + middle * sizeof(relocation),
		       sizeof(relocation));
		if ((relocation.r_info != R_X86_64_RELATIVE &&
		     relocation.r_info != R_AARCH64_RELATIVE) ||
		    relocation.r_offset > address)
			high = middle;
		else if (relocation.r_offset < address)
			low = middle + 1;
		else
			return (uint64_t)relocation.r_addend;
	}
	return pointer;
}

// Narrows the range to the unwind entry that covers the address, or else to the gap between two.
static bool narrow_by_unwind_entries(const struct binary *binary, uint64_t address,
				     struct address_range *range)
{
	struct fde fde;
	size_t next = unwind_entries_up_to(binary, address);
	if (read_unwind_entry(binary, next - 1, &fde) && fde.start <= address) {
		if (address < fde.end) {
			*range = (struct address_range){MAX(range->start, fde.start),
							MIN(range->end, fde.end)};
			return true;
		}
		range->start = MAX(range->start, fde.end);
	}
	if (read_unwind_entry(binary, next, &fde) && fde.start > address)
		range->end = MIN(range->end, fde.start);
	return false;
}

// For an address that no sized symbol covers. A label names it only if no unwind entry begins or
// ends in between, and without an entry, only if no symbol in between can have been stripped.
static bool extent_between_symbols(const struct binary *binary, uint64_t address,
				   struct code_extent *extent)
{
	const struct symbol *symbols = binary->symbols.symbols.items;
	size_t next = vec_count_at_most(&binary->symbols.symbols, start, address);
	struct address_range range = {0, UINT64_MAX};
	if (next < binary->symbols.symbols.count)
		range.end = symbols[next].start;
	const struct symbol *before = next ? &symbols[next - 1] : NULL;
	bool labelled = before && before->type == SYMBOL_LABEL && address < before->end;
	if (labelled)
		range = (struct address_range){before->start, MIN(range.end, before->end)};
	else if (before)
		range.start = MIN(before->end, address);
	bool covered = narrow_by_unwind_entries(binary, address, &range);
	labelled =
		labelled && range.start == before->start && (covered || binary->status.has_symbols);
	*extent = (struct code_extent){range, range.start, labelled ? before->name : NULL};
	return covered || labelled;
}

static bool extent_of_piece(const struct binary *binary, uint64_t address,
			    struct code_extent *extent)
{
	size_t count = vec_count_at_most(&binary->pieces, start, address);
	if (!count || address >= binary->pieces.items[count - 1].end)
		return false;
	struct address_range piece = binary->pieces.items[count - 1];
	*extent = (struct code_extent){piece, piece.start};
	return true;
}

bool binary_extent_at(const struct binary *binary, uint64_t address, struct code_extent *extent)
{
	const struct symbol *symbol = symbol_covering(&binary->symbols, address);
	const struct import *stub = symbol ? NULL : import_stub_covering(&binary->imports, address);
	if (symbol)
		*extent = (struct code_extent){
			{symbol->start, symbol->end}, symbol->entry, symbol->name};
	else if (stub)
		*extent = (struct code_extent){
			{stub->start, stub->start + stub->size}, stub->start, stub->name, true};
	return symbol || stub || extent_between_symbols(binary, address, extent) ||
	       extent_of_piece(binary, address, extent);
}

void binary_divide_gap(struct binary *binary, uint64_t address)
{
	const struct isa *isa = isa_of_elf_machine(binary_machine(binary));
	struct code_extent gap;
	if (!isa || binary_extent_at(binary, address, &gap))
		return;
	uint64_t start = gap.range.start;
	vec_for_each(segment, &binary->image.segments) {
		if (address - segment->address < segment->file_bytes)
			start = MAX(start, segment->address);
	}
	struct bytes code = binary_bytes_at(binary, start);
	code.size = MIN(code.size, gap.range.end - start);
	if (address - start >= code.size || map_get(&binary->divided_gaps, start) != MAP_NONE)
		return;
	map_put(&binary->divided_gaps, start, 0);
	scoped_vec piece_list found = {0};
	pieces_find(isa, start, code, &found);
	size_t before = vec_count_at_most(&binary->pieces, start, start),
	       later = binary->pieces.count - before;
	vec_resize(&binary->pieces, binary->pieces.count + found.count);
	struct address_range *place = binary->pieces.items + before;
	memmove(place + found.count, place, later * sizeof(*place));
	for (size_t i = 0; i < found.count; i++)
		place[i] = found.items[i];
}

bool binary_function_bounds(const struct binary *binary, uint64_t address,
			    struct address_range *bounds)
{
	struct code_extent extent;
	bool known = binary_extent_at(binary, address, &extent);
	*bounds = extent.range;
	return known;
}
