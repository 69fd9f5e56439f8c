#include "analysis/calls/collect/references.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "binary/elf/eh_frame.h"
#include "binary/isa/x86.h"

enum { MOST_TABLE_ENTRIES = 1 << 16, HALT = 0xf4 };

// An instruction of the piece takes the address of something.
struct use {
	uint64_t address;
	const struct piece *piece; // NULL for code outside any
};

struct search {
	struct code_map *map;
	VEC(struct use) uses; // of code; and of data, by pieces with a computed jump
	bool falls_through;   // the last instruction so far
	size_t budget;	      // of table entries, whose number a crafted file could choose
};

// For control that stays within the function at `entry`, unless it is a tail call.
static void pin_label(struct code_map *map, uint64_t address, uint64_t entry)
{
	const struct piece *piece = code_map_piece_at(map, address);
	code_map_mark(map, address,
		      MARK_PINNED | (piece && piece->entry == entry ? MARK_LOOPED : 0));
}

static void pin_transfer(struct code_map *map, const struct instruction *in, uint64_t entry)
{
	if (in->flow == FLOW_CALL)
		code_map_mark(map, in->target, MARK_PINNED);
	else
		pin_label(map, in->target, entry);
}

// In code for a fixed address, any four bytes after the opcode may be a pointer.
static void find_absolute_uses(struct search *search, const struct piece *piece,
			       const uint8_t *bytes, size_t size)
{
	for (size_t at = 1; at + sizeof(uint32_t) <= size; at++) {
		uint32_t address;
		memcpy(&address, bytes + at, sizeof(address));
		if (range_contains(search->map->span, address))
			vec_push(&search->uses, (struct use){address, piece});
	}
}

static void note_instruction(struct search *search, struct piece *piece, uint64_t entry,
			     const struct instruction *in, const uint8_t *bytes)
{
	struct code_map *map = search->map;
	code_map_mark(map, in->address, MARK_INSTRUCTION);
	if (in->flow != FLOW_PADDING)
		search->falls_through = in->flow == FLOW_NEXT || in->flow == FLOW_BRANCH;
	if (in->flow == FLOW_CALL || instruction_is_direct_jump(in)) {
		if (piece && piece->is_code && (code_map_marks(map, in->target) & MARK_NEAR_ENTRY))
			vec_push(&map->transfers,
				 (struct transfer){(uint32_t)in->target, (uint32_t)in->address});
		else if (code_map_marks(map, in->target) & MARK_NEAR_ENTRY)
			pin_transfer(map, in, entry);
		else
			code_map_mark(map, in->target, MARK_PINNED);
		return;
	}
	if (piece && in->flow == FLOW_JUMP_COMPUTED)
		piece->has_computed_jump = true;
	if (in->target)
		vec_push(&search->uses, (struct use){in->target, piece});
	else if (map->has_fixed_address)
		find_absolute_uses(search, piece, bytes, in->size);
}

// The decoding may have lost step, so nothing that it found can be changed.
static void distrust(struct code_map *map, struct piece *piece, size_t first_transfer)
{
	piece->is_code = false;
	if (piece_is_function(piece))
		piece->why_not = "some of its bytes are no known instruction";
	while (map->transfers.count > first_transfer) {
		struct instruction in = code_map_decode(map, vec_last(&map->transfers).source);
		pin_transfer(map, &in, piece->entry);
		map->transfers.count--;
	}
}

// Decodes a piece, or the gap after the function at `entry`.
static void sweep(struct search *search, struct address_range range, struct piece *piece,
		  uint64_t entry)
{
	struct code_map *map = search->map;
	size_t first_transfer = map->transfers.count;
	const uint8_t *bytes = code_map_bytes(map, range.start).data;
	bool is_garbled = false;
	struct instruction in;
	for (uint64_t at = range.start; at < range.end; at += in.size, bytes += in.size) {
		x86_decode(at, (struct bytes){bytes, range.end - at}, &in);
		is_garbled |= in.flow == FLOW_TRAP && in.size == 1 && *bytes != HALT;
		note_instruction(search, piece, entry, &in, bytes);
	}
	if (piece && is_garbled)
		distrust(map, piece, first_transfer);
}

static void sweep_all(struct search *search)
{
	struct code_map *map = search->map;
	size_t next = 0;
	vec_for_each(section, &map->sections) {
		uint64_t at = section->start, entry = 0;
		search->falls_through = false;
		for (; next < map->pieces.count && map->pieces.items[next].start < section->end;
		     next++) {
			struct piece *piece = &map->pieces.items[next];
			sweep(search, (struct address_range){at, piece->start}, NULL, entry);
			if (search->falls_through)
				code_map_mark(map, piece->start, MARK_FALLEN_INTO);
			search->falls_through = true;
			at = piece->end;
			entry = piece->entry;
			sweep(search, (struct address_range){piece->start, at}, piece, entry);
		}
		sweep(search, (struct address_range){at, section->end}, NULL, entry);
	}
}

static bool is_instruction(const struct code_map *map, uint64_t address)
{
	return code_map_marks(map, address) & MARK_INSTRUCTION;
}

// Reads 32-bit distances from `base` for as long as they lead to instructions.
static void read_table(struct search *search, const struct use *table, uint64_t base)
{
	struct bytes bytes = code_map_bytes(search->map, table->address);
	struct reader in =
		reader_of(bytes.data, MIN(bytes.size, MOST_TABLE_ENTRIES * sizeof(int32_t)));
	for (; search->budget; search->budget--) {
		uint64_t target = base + (uint64_t)(int32_t)reader_le32(&in);
		if (in.overrun || !is_instruction(search->map, target))
			return;
		pin_label(search->map, target, table->piece ? table->piece->entry : 0);
	}
}

// Switches count from their table, and computed gotos from one of their labels.
static void follow_uses(struct search *search, const struct use *uses, size_t count)
{
	struct code_map *map = search->map;
	const struct piece *piece = uses->piece;
	bool may_have_tables = !piece || piece->has_computed_jump;
	uint64_t label = 0;
	for (const struct use *use = uses; use < uses + count; use++) {
		if (!is_instruction(map, use->address))
			continue;
		code_map_mark(map, use->address, MARK_PINNED);
		if (piece && may_have_tables && code_map_piece_at(map, use->address) == piece)
			code_map_mark(map, label = use->address, MARK_LOOPED);
	}
	for (const struct use *use = uses; may_have_tables && use < uses + count; use++) {
		read_table(search, use, use->address);
		if (label)
			read_table(search, use, label);
	}
}

static void follow_all_uses(struct search *search)
{
	const struct use *uses = search->uses.items;
	for (size_t first = 0, end = 0; first < search->uses.count; first = end) {
		while (end < search->uses.count && uses[end].piece == uses[first].piece)
			end++;
		follow_uses(search, uses + first, end - first);
	}
}

// Two different pointers in a row into a function with a computed jump are a table of its labels.
static void find_pointers(struct code_map *map, struct bytes data, size_t step)
{
	uint64_t last = 0, last_entry = 0;
	for (size_t at = 0; at + sizeof(uint64_t) <= data.size; at += step) {
		uint64_t pointer;
		memcpy(&pointer, data.data + at, sizeof(pointer));
		if (!is_instruction(map, pointer))
			continue;
		code_map_mark(map, pointer, MARK_PINNED);
		const struct piece *piece = code_map_piece_at(map, pointer);
		uint64_t entry = piece && piece->has_computed_jump ? piece->entry : 0;
		if (entry && entry == last_entry && pointer != last) {
			code_map_mark(map, last, MARK_LOOPED);
			code_map_mark(map, pointer, MARK_LOOPED);
		}
		last = pointer;
		last_entry = entry;
	}
}

static void find_resolvers(struct code_map *map, struct bytes relocations)
{
	for (struct reader in = reader_of(relocations.data, relocations.size); in.left;) {
		reader_le64(&in);
		uint64_t info = reader_le64(&in), addend = reader_le64(&in);
		if (info == R_X86_64_IRELATIVE)
			vec_push(&map->resolvers, addend);
	}
}

// In a module that can be loaded anywhere, only what the loader fills in can point to code.
static void search_data(struct code_map *map)
{
	code_map_mark(map, map->image.entry, MARK_PINNED);
	for (struct elf_section section = {0}; elf_next_section(&map->file, &section);) {
		uint64_t flags = section.header.sh_flags, type = section.header.sh_type;
		if (!(flags & SHF_ALLOC) || (flags & SHF_EXECINSTR))
			continue;
		struct bytes data = elf_section_bytes(&map->file, &section);
		if (type == SHT_RELA)
			find_resolvers(map, data);
		if (map->has_fixed_address)
			find_pointers(map, data, 1);
		else if ((flags & SHF_WRITE) || type == SHT_RELA || type == SHT_DYNSYM)
			find_pointers(map, data, sizeof(uint64_t));
	}
}

static void pin_landing_pads(struct code_map *map)
{
	scoped(eh_frame) struct eh_frame frames = {&map->image};
	scoped_vec landing_pad_list pads = {0};
	for (size_t i = 0; i < eh_frame_count(&frames); i++) {
		struct fde fde;
		if (!eh_frame_get(&frames, i, &fde) || !fde.exception_table)
			continue;
		pads.count = 0;
		eh_frame_read_landing_pads(code_map_bytes(map, fde.exception_table), fde.start,
					   &pads);
		vec_for_each(pad, &pads)
			code_map_mark(map, pad->address, MARK_PINNED | MARK_LOOPED);
	}
}

// Resolvers, and what they call, run while the module is being relocated.
static void refuse_resolvers(struct code_map *map)
{
	while (map->resolvers.count) {
		struct piece *piece =
			code_map_piece_at(map, map->resolvers.items[--map->resolvers.count]);
		if (!piece || !piece_is_function(piece))
			continue;
		piece->why_not = "the loader runs it before counting starts";
		struct instruction in;
		for (uint64_t at = piece->start; at < piece->end; at += in.size) {
			in = code_map_decode(map, at);
			if (in.flow == FLOW_CALL || in.flow == FLOW_JUMP)
				vec_push(&map->resolvers, in.target);
		}
	}
}

static int compare_transfers(const void *left, const void *right)
{
	const struct transfer *a = left, *b = right;
	return COMPARE(a->target, b->target) ?: COMPARE(a->source, b->source);
}

void references_find(struct code_map *map)
{
	struct search search = {map, .budget = 16 * map->file.bytes.size};
	sweep_all(&search);
	follow_all_uses(&search);
	vec_deinit(&search.uses);
	search_data(map);
	pin_landing_pads(map);
	refuse_resolvers(map);
	vec_sort(&map->transfers, compare_transfers);
	vec_for_each(piece, &map->pieces) {
		if (!search.budget && piece_is_function(piece))
			piece->why_not = "its module has too many jump tables to read";
	}
}
