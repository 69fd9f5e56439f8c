#include "language/jit/jit_rules.h"

#include "base/cleanup.h"
#include "base/file.h"

enum { SIZES_BYTES = 24, MOST_RULES_BYTES = 1 << 20, RULES_ALIGNMENT = 8 };

struct rules_sizes {
	uint64_t whole, header;
};

struct row_search {
	uint64_t address;
	struct cfi_rules rules;
};

static struct rules_sizes read_sizes(struct reader in)
{
	struct rules_sizes sizes = {reader_le64(&in)};
	sizes.header = reader_le64(&in);
	bool is_sound =
		!in.overrun && sizes.header < sizes.whole && sizes.whole <= MOST_RULES_BYTES;
	return is_sound ? sizes : (struct rules_sizes){0};
}

bool jit_rules_are_given(struct reader body)
{
	return read_sizes(body).whole;
}

static void keep_if_reached(void *context, uint64_t address, const struct cfi_rules *rules)
{
	struct row_search *search = context;
	if (address <= search->address)
		search->rules = *rules;
}

static bool find_entry(struct eh_frame *frames, const struct jit_piece *piece, uint64_t address,
		       struct fde *fde)
{
	if (eh_frame_count(frames) != 1)
		return eh_frame_get(frames, eh_frame_count_up_to(frames, address) - 1, fde) &&
		       address < fde->end;
	if (!eh_frame_get(frames, 0, fde))
		return false;
	// One that lies outside the code counts from where its runtime keeps it, which is not said.
	if (fde->start - piece->start >= piece->size) {
		fde->end += piece->start - fde->start;
		fde->start = piece->start;
	}
	return address >= fde->start && address < fde->end;
}

struct unwind_row jit_rules_row(int dump_fd, const struct jit_piece *piece, uint64_t address,
				struct unwind_table *table)
{
	const struct unwind_row none = {.kind = ROW_NONE};
	uint8_t head[SIZES_BYTES];
	if (!read_at(dump_fd, head, sizeof(head), piece->rules_offset))
		return none;
	struct rules_sizes sizes = read_sizes(reader_of(head, sizeof(head)));
	if (!sizes.whole)
		return none;
	scoped_free uint8_t *bytes = xmalloc(sizes.whole);
	if (!read_at(dump_fd, bytes, sizes.whole, piece->rules_offset + sizeof(head)))
		return none;

	// Their pointers count as if they followed the code, where 'perf inject' puts them.
	uint64_t base = piece->start + piece->size + -piece->size % RULES_ALIGNMENT;
	scoped(elf_image) struct elf_image image;
	elf_image_init_piece(&image, table->arch->machine, base,
			     (struct bytes){bytes, sizes.whole});
	// The specification puts the header first, and V8 and CPython last. Read as a length, the
	// start of a header is huge.
	bool is_header_first = reader_le32(&(struct reader){bytes, sizes.whole}) > sizes.whole;
	scoped(eh_frame) struct eh_frame frames = {&image};
	eh_frame_index(&frames, (struct elf_range){base + (is_header_first ? sizes.header : 0),
						   sizes.whole - sizes.header});
	struct fde fde;
	struct row_search search = {.address = address};
	if (!find_entry(&frames, piece, address, &fde) || !cfi_run(&fde, keep_if_reached, &search))
		return none;
	return unwind_table_compile(table, &search.rules, fde.return_register, false);
}
