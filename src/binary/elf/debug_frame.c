#include "binary/elf/debug_frame.h"

#include "base/macros.h"

#define LONG_LENGTH_MARK UINT32_MAX

// A CIE or an FDE.
struct record {
	struct reader in; // after `cie_offset`
	uint64_t cie_offset;
	bool is_cie;
};

void debug_frame_deinit(struct debug_frame *frames)
{
	buffer_deinit(&frames->section);
	vec_deinit(&frames->entries);
}

static struct record take_record(struct reader *in)
{
	uint64_t length = reader_le32(in);
	bool is_long = length == LONG_LENGTH_MARK;
	struct record record = {reader_slice(in, is_long ? reader_le64(in) : length)};
	record.cie_offset = is_long ? reader_le64(&record.in) : reader_le32(&record.in);
	record.is_cie = record.cie_offset == (is_long ? UINT64_MAX : UINT32_MAX);
	return record;
}

static struct record record_at(const struct debug_frame *frames, uint64_t offset)
{
	struct reader in = reader_of(frames->section.data, frames->section.size);
	reader_take(&in, offset);
	return take_record(&in);
}

// Returns the size of its FDEs' addresses, or 0 if it is malformed.
static uint8_t parse_cie(const struct debug_frame *frames, struct record cie, struct fde *fde)
{
	enum { MOST_LETTERS = 8 };
	struct reader *in = &cie.in;
	uint8_t version = reader_u8(in), address_bytes = frames->address_bytes;
	// Assemblers mark signal frames, and aarch64's second key and tagged frames. None has data.
	for (size_t count = 0, letter; (letter = reader_u8(in)); count++) {
		if (count == MOST_LETTERS || !strchr("SBG", (int)letter))
			return 0;
		fde->is_signal_frame |= letter == 'S';
	}
	if (version == 4) {
		address_bytes = reader_u8(in);
		if (reader_u8(in)) // the size of a segment selector
			return 0;
	}
	fde->code_alignment = reader_uleb(in);
	fde->data_alignment = reader_sleb(in);
	fde->return_register = version == 1 ? reader_u8(in) : reader_uleb(in);
	fde->initial_program = (struct bytes){in->next, in->left};
	bool is_known = (version == 1 || version == 3 || version == 4) &&
			(address_bytes == sizeof(uint32_t) || address_bytes == sizeof(uint64_t));
	return cie.is_cie && is_known && !in->overrun ? address_bytes : 0;
}

static bool parse_fde(const struct debug_frame *frames, struct record record, struct fde *fde)
{
	*fde = (struct fde){0};
	uint8_t address_bytes =
		record.is_cie ? 0 : parse_cie(frames, record_at(frames, record.cie_offset), fde);
	if (!address_bytes)
		return false;
	fde->start = reader_uint(&record.in, address_bytes);
	fde->end = fde->start + reader_uint(&record.in, address_bytes);
	fde->program = (struct bytes){record.in.next, record.in.left};
	return !record.in.overrun && fde->start < fde->end;
}

// A linker keeps the entry of a function that it has dropped, and gives it the address 0 or -1.
static bool is_in_code(const struct elf_image *image, const struct fde *fde)
{
	vec_for_each(segment, &image->segments) {
		if (segment->is_executable && fde->start && fde->start >= segment->address &&
		    fde->end - segment->address <= segment->file_bytes)
			return true;
	}
	return false;
}

static int compare_entries(const void *left, const void *right)
{
	const struct debug_frame_entry *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(a->offset, b->offset);
}

void debug_frame_index(struct debug_frame *frames, const struct elf_image *image)
{
	frames->address_bytes = image->is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t);
	for (struct reader in = reader_of(frames->section.data, frames->section.size); in.left;) {
		uint32_t offset = (uint32_t)(frames->section.size - in.left);
		struct fde fde;
		if (parse_fde(frames, take_record(&in), &fde) && is_in_code(image, &fde))
			vec_push(&frames->entries, (struct debug_frame_entry){fde.start, offset});
	}
	vec_sort(&frames->entries, compare_entries);
}

bool debug_frame_get(const struct debug_frame *frames, size_t entry, struct fde *fde)
{
	return parse_fde(frames, record_at(frames, frames->entries.items[entry].offset), fde);
}
