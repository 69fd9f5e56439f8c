#include "analysis/calls/collect/code_map.h"

#include "base/cleanup.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "base/sort.h"
#include "base/text.h"
#include "binary/isa/x86.h"
#include "binary/symbols/lost_sections.h"
#include "binary/symbols/search.h"
#include "binary/symbols/symbol_table.h"
#include "binary/unwind/table.h"

// Jumps reach 2 GiB either way, and the trampolines need room too.
#define MOST_SPAN_BYTES (UINT64_C(1) << 30)

static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};

// What tells where functions start.
struct evidence {
	struct elf_file debug;
	struct symbol_table symbols;
	struct map typed; // the addresses of symbols that say they are functions
	struct unwind_table unwind;
};

static void evidence_deinit(struct evidence *evidence)
{
	symbol_table_deinit(&evidence->symbols);
	elf_file_deinit(&evidence->debug);
	map_deinit(&evidence->typed);
	unwind_table_deinit(&evidence->unwind);
}

void code_map_deinit(struct code_map *map)
{
	elf_image_deinit(&map->image);
	elf_file_deinit(&map->file);
	vec_deinit(&map->sections);
	free(map->marks);
	vec_deinit(&map->pieces);
	vec_deinit(&map->transfers);
	vec_deinit(&map->resolvers);
}

struct bytes code_map_bytes(const struct code_map *map, uint64_t address)
{
	return elf_image_bytes_at(&map->image, address);
}

struct instruction code_map_decode(const struct code_map *map, uint64_t address)
{
	struct bytes code = code_map_bytes(map, address);
	return code.size ? isa_decode(&isa_x86_64, address, code)
			 : (struct instruction){address, .size = 1, .flow = FLOW_TRAP};
}

struct piece *code_map_piece_at(const struct code_map *map, uint64_t address)
{
	size_t count = vec_count_at_most(&map->pieces, start, address);
	struct piece *piece = count ? &map->pieces.items[count - 1] : NULL;
	return piece && address < piece->end ? piece : NULL;
}

uint64_t code_map_head(const struct code_map *map, uint64_t entry)
{
	struct bytes code = code_map_bytes(map, entry);
	code.size = MIN(code.size, sizeof(endbr64));
	return bytes_equal(code, (struct bytes){endbr64, sizeof(endbr64)}) ? entry + code.size
									   : entry;
}

// No loop includes these, so a jump back to one has taken the frame down for a tail call.
static bool starts_prologue(const struct code_map *map, uint64_t address)
{
	struct x86_instruction in;
	if (!x86_decode_fully(code_map_bytes(map, address), &in))
		return false;
	return in.info.mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
	       in.info.mnemonic == ZYDIS_MNEMONIC_PUSH ||
	       (in.info.mnemonic == ZYDIS_MNEMONIC_SUB &&
		in.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		in.operands[0].reg.value == ZYDIS_REGISTER_RSP);
}

bool code_map_is_call(const struct code_map *map, const struct instruction *transfer)
{
	const struct piece *from = code_map_piece_at(map, transfer->address);
	const struct piece *to = code_map_piece_at(map, transfer->target);
	return transfer->flow == FLOW_CALL || !from || !to || from->entry != to->entry ||
	       (transfer->flow == FLOW_JUMP && starts_prologue(map, transfer->target));
}

ORDER_BY(compare_ranges, struct address_range, start)

static bool is_stub_section(const char *name)
{
	return starts_with(name, ".plt") || strcmp(name, ".iplt") == 0;
}

static bool relocates_code(struct bytes dynamic)
{
	for (struct reader in = reader_of(dynamic.data, dynamic.size); in.left;) {
		uint64_t tag = reader_le64(&in), value = reader_le64(&in);
		if (tag == DT_TEXTREL || (tag == DT_FLAGS && (value & DF_TEXTREL)))
			return true;
	}
	return false;
}

// An address could then have two meanings, and a second decoding differ from the first.
static bool segments_overlap(const struct elf_image *image)
{
	vec_for_each(a, &image->segments) {
		vec_for_each(b, &image->segments) {
			if (a != b && b->file_bytes && b->address - a->address < a->file_bytes)
				return true;
		}
	}
	return false;
}

static struct error *check_file(const struct code_map *map)
{
	if (map->image.machine != EM_X86_64)
		return error_new("it is not x86-64 code");
	if (segments_overlap(&map->image))
		return error_new("its segments overlap");
	if (elf_section_named(&map->file, ".go.buildinfo").size)
		return error_new("Go's runtime must know all the code that it runs");
	if (relocates_code(elf_section_named(&map->file, ".dynamic")))
		return error_new("the loader changes its code; build it with -fPIC");
	return NULL;
}

static struct error *find_sections(struct code_map *map)
{
	for (struct elf_section section = {0}; elf_next_section(&map->file, &section);) {
		uint64_t start = section.header.sh_addr, size = section.header.sh_size;
		if ((section.header.sh_flags & SHF_EXECINSTR) && !is_stub_section(section.name) &&
		    size && size <= code_map_bytes(map, start).size)
			vec_push(&map->sections, (struct address_range){start, start + size});
	}
	if (!map->sections.count)
		return error_new("its headers show no code");
	vec_sort(&map->sections, compare_ranges);
	uint64_t end = 0;
	vec_for_each(section, &map->sections) {
		if (section->start < end || section->end < section->start)
			return error_new("its sections overlap");
		end = section->end;
	}
	map->span = (struct address_range){map->sections.items[0].start, end};
	if (end > UINT32_MAX || end - map->span.start > MOST_SPAN_BYTES)
		return error_new("its code spans more than 1 GiB, or is linked above 4 GiB");
	map->marks = xcalloc(end - map->span.start, 1);
	return NULL;
}

static void add_symbols(struct code_map *map, struct evidence *evidence,
			const struct elf_file *file)
{
	symbol_table_add_file(&evidence->symbols, file);
	const char *const tables[] = {".symtab", ".dynsym"};
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		struct bytes table = elf_section_named(file, tables[i]);
		for (size_t at = 0; at + sizeof(Elf64_Sym) <= table.size; at += sizeof(Elf64_Sym)) {
			Elf64_Sym symbol;
			memcpy(&symbol, table.data + at, sizeof(symbol));
			int type = ELF64_ST_TYPE(symbol.st_info);
			if (type == STT_GNU_IFUNC)
				vec_push(&map->resolvers, symbol.st_value);
			if (!symbol.st_size && (type == STT_FUNC || type == STT_GNU_IFUNC))
				map_put(&evidence->typed, symbol.st_value, true);
		}
	}
}

static void gather_evidence(struct code_map *map, struct evidence *evidence, const char *root)
{
	unwind_table_init(&evidence->unwind, &unwind_x86_64, &map->image);
	if (!elf_has_symbols(&map->file)) {
		struct file_identity wanted = {map->file.path, "", root, .fd = -1};
		struct file_search search = {&(struct search_path){.offline = true}, &wanted};
		find_debug_file(&search, &map->file, &evidence->debug);
		free(search.rejected);
	}
	add_symbols(map, evidence, &map->file);
	add_symbols(map, evidence, &evidence->debug);
	symbol_table_sort(&evidence->symbols);
}

static bool find_rules(struct evidence *evidence, uint64_t address, struct fde *fde)
{
	struct eh_frame *frames = &evidence->unwind.frames;
	return eh_frame_get(frames, eh_frame_count_up_to(frames, address) - 1, fde) &&
	       address >= fde->start && address < fde->end;
}

static void add_piece(struct code_map *map, struct evidence *evidence, struct piece piece)
{
	size_t count = vec_count_at_most(&map->sections, start, piece.start);
	if (!count || piece.start >= map->sections.items[count - 1].end)
		return;
	piece.end = MIN(piece.end, map->sections.items[count - 1].end);
	struct fde fde;
	if (find_rules(evidence, piece.start, &fde) && fde.is_signal_frame)
		piece.why_not = "it returns from signal handlers";
	vec_push(&map->pieces, piece);
}

static struct piece piece_of_symbol(struct evidence *evidence, const struct symbol *symbol)
{
	struct piece piece = {symbol->start, symbol->end, symbol->entry, .is_code = true};
	if (symbol->type != SYMBOL_LABEL)
		return piece;
	struct fde fde;
	bool has_rules = find_rules(evidence, piece.start, &fde);
	if (has_rules)
		piece.end = fde.end;
	if ((!has_rules || fde.start != piece.start) &&
	    map_get(&evidence->typed, piece.start) == MAP_NONE) {
		piece.why_not = "its symbol is only a label; give it '.type NAME, @function'";
		piece.is_code = false;
	}
	return piece;
}

// Without symbols, a cold part shows by the frame that is there already at its first byte.
static bool starts_inside_frame(struct unwind_table *unwind, uint64_t start)
{
	struct function_range range;
	struct unwind_row row = unwind_table_find(unwind, start, &range);
	return row.kind != ROW_ROOT &&
	       (row.kind != ROW_SIMPLE || row.cfa_register != unwind->arch->sp ||
		row.cfa_offset != unwind->arch->entry_cfa_offset);
}

static void add_nameless_pieces(struct code_map *map, struct evidence *evidence)
{
	struct eh_frame *frames = &evidence->unwind.frames;
	for (size_t i = 0; i < eh_frame_count(frames); i++) {
		struct fde fde;
		uint64_t start = eh_frame_start_of(frames, i);
		if (symbol_covering(&evidence->symbols, start) ||
		    symbol_starting_at(&evidence->symbols, start) ||
		    !eh_frame_get(frames, i, &fde) || fde.start != start)
			continue;
		struct piece piece = {start, fde.end, start, .is_code = true};
		if (starts_inside_frame(&evidence->unwind, start))
			piece.why_not = NOT_COUNTED_PART;
		add_piece(map, evidence, piece);
	}
}

ORDER_BY(compare_pieces, struct piece, start)

// A label that is no function belongs to the one before it.
static void order_pieces(struct code_map *map)
{
	vec_sort(&map->pieces, compare_pieces);
	for (size_t i = 0; i < map->pieces.count; i++) {
		struct piece *piece = &map->pieces.items[i];
		if (i + 1 < map->pieces.count)
			piece->end = MIN(piece->end, piece[1].start);
		if (i && !piece->is_code)
			piece->entry = piece[-1].entry;
		for (uint64_t at = piece->start; at < piece->start + NEAR_ENTRY_BYTES; at++)
			code_map_mark(map, at, MARK_NEAR_ENTRY);
	}
}

struct error *code_map_init(struct code_map *map, int fd, const char *path, const char *root)
{
	GElf_Ehdr header;
	if (!elf_file_open(&map->file, fd, path) || !gelf_getehdr(map->file.elf, &header))
		return error_new("its file cannot be read");
	map->has_fixed_address = header.e_type == ET_EXEC;
	restore_lost_sections(&map->file);
	elf_image_init_memory(&map->image, map->file.bytes);
	TRY(check_file(map));
	TRY(find_sections(map));

	scoped(evidence) struct evidence evidence = {0};
	gather_evidence(map, &evidence, root);
	vec_for_each(symbol, &evidence.symbols.symbols)
		add_piece(map, &evidence, piece_of_symbol(&evidence, symbol));
	add_nameless_pieces(map, &evidence);
	order_pieces(map);
	return map->pieces.count ? NULL : error_new("it has neither symbols nor unwind tables");
}
