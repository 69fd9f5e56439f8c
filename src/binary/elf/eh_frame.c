#include "binary/elf/eh_frame.h"

#include "base/cleanup.h"
#include "base/macros.h"

enum {
	MOST_ENTRIES = 1 << 24,
	MOST_RECORD_BYTES = 1 << 22,
	USUAL_RECORD_BYTES = 256,
	SEARCH_STEP_BYTES = 1 << 16,
	MOST_SEARCHED_BYTES = 1 << 28,
	NEAR_ENTRY_BYTES = 1 << 12,
	ENTRIES_PER_MILESTONE = 64,
};

// DW_EH_PE_*: a format in the low half, and what the value is relative to in the high half.
enum pointer_encoding {
	ABSOLUTE = 0x00,
	ULEB = 0x01,
	UDATA2 = 0x02,
	UDATA4 = 0x03,
	UDATA8 = 0x04,
	SLEB = 0x09,
	SDATA2 = 0x0a,
	SDATA4 = 0x0b,
	SDATA8 = 0x0c,
	FORMAT_MASK = 0x0f,
	FROM_HERE = 0x10,
	FROM_TABLE = 0x30,
	RELATIVE_MASK = 0x70,
	OMITTED = 0xff,
};

// A reader that knows the address of its bytes, for pointers relative to themselves.
struct placed_reader {
	struct reader in;
	uint64_t end_address;
};

void eh_frame_deinit(struct eh_frame *frames)
{
	vec_deinit(&frames->entries);
	vec_deinit(&frames->milestones);
	for (size_t i = 0; i < COUNT_OF(frames->cies); i++)
		buffer_deinit(&frames->cies[i].record);
	buffer_deinit(&frames->fde);
}

// An absolute pointer has the size of the file's words.
static uint8_t read_encoding(struct reader *in, const struct elf_image *image)
{
	uint8_t encoding = reader_u8(in);
	return image->is_32_bit && (encoding & FORMAT_MASK) == ABSOLUTE
		       ? encoding | (encoding & RELATIVE_MASK ? SDATA4 : UDATA4)
		       : encoding;
}

static uint64_t read_value(struct reader *in, uint8_t encoding)
{
	switch (encoding & FORMAT_MASK) {
	case ABSOLUTE:
	case UDATA8:
	case SDATA8:
		return reader_le64(in);
	case ULEB:
		return reader_uleb(in);
	case SLEB:
		return (uint64_t)reader_sleb(in);
	case UDATA2:
		return reader_le16(in);
	case SDATA2:
		return (uint64_t)(int16_t)reader_le16(in);
	case UDATA4:
		return reader_le32(in);
	case SDATA4:
		return (uint64_t)(int32_t)reader_le32(in);
	default:
		reader_fail(in);
		return 0;
	}
}

static uint64_t read_pointer(struct placed_reader *placed, uint8_t encoding)
{
	uint64_t here = placed->end_address - placed->in.left;
	uint64_t value = read_value(&placed->in, encoding);
	if ((encoding & RELATIVE_MASK) == FROM_HERE)
		return here + value;
	if (encoding & RELATIVE_MASK)
		reader_fail(&placed->in);
	return value;
}

static uint64_t read_optional_pointer(struct placed_reader placed, uint8_t encoding)
{
	struct reader ahead = placed.in;
	if (encoding == OMITTED || !read_value(&ahead, encoding))
		return 0;
	return read_pointer(&placed, encoding);
}

// Loads a CIE or FDE, with its length word; the buffer is left empty on failure.
static void load_record(const struct elf_image *image, uint64_t address, struct buffer *record)
{
	uint32_t length;
	record->size = 0;
	uint8_t *bytes = buffer_reserve(record, USUAL_RECORD_BYTES);
	size_t have =
		elf_image_read(image, address, bytes, USUAL_RECORD_BYTES) ? USUAL_RECORD_BYTES : 0;
	if (!have && !elf_image_read(image, address, bytes, sizeof(length)))
		return;
	memcpy(&length, bytes, sizeof(length));
	size_t size = sizeof(length) + length;
	if (length < sizeof(uint32_t) || size > MOST_RECORD_BYTES)
		return;
	if (size <= have || elf_image_read(image, address, buffer_reserve(record, size), size))
		record->size = size;
}

struct augmentation {
	uint8_t pointer_encoding, table_encoding;
	bool has_data;
};

static bool parse_cie(const struct elf_image *image, const struct buffer *record, struct fde *fde,
		      struct augmentation *extra)
{
	struct reader in = reader_of(record->data, record->size);
	reader_le32(&in);
	uint32_t id = reader_le32(&in);
	uint8_t version = reader_u8(&in);
	const char *letters = reader_string(&in);
	fde->code_alignment = reader_uleb(&in);
	fde->data_alignment = reader_sleb(&in);
	fde->return_register = version == 1 ? reader_u8(&in) : reader_uleb(&in);
	*extra = (struct augmentation){image->is_32_bit ? UDATA4 : ABSOLUTE, OMITTED,
				       *letters == 'z'};
	if (id != 0 || (version != 1 && version != 3) || (*letters && !extra->has_data))
		return false;

	struct reader data = reader_slice(&in, extra->has_data ? reader_uleb(&in) : 0);
	for (; *letters; letters++) {
		if (*letters == 'R')
			extra->pointer_encoding = read_encoding(&data, image);
		else if (*letters == 'L')
			extra->table_encoding = read_encoding(&data, image);
		else if (*letters == 'P')
			read_value(&data, read_encoding(&data, image));
		else if (*letters == 'S')
			fde->is_signal_frame = true;
	}
	fde->initial_program = (struct bytes){in.next, in.left};
	return !in.overrun && !data.overrun;
}

static const struct buffer *load_cie(struct eh_frame *frames, uint64_t address)
{
	struct loaded_cie *latest = &frames->cies[0], other = frames->cies[1];
	if (latest->address == address)
		return &latest->record;
	frames->cies[1] = *latest;
	*latest = (struct loaded_cie){address, other.record};
	if (other.address != address)
		load_record(frames->image, address, &latest->record);
	return &latest->record;
}

static bool parse_fde(struct eh_frame *frames, uint64_t address, struct fde *fde)
{
	*fde = (struct fde){0};
	load_record(frames->image, address, &frames->fde);
	struct placed_reader placed = {reader_of(frames->fde.data, frames->fde.size),
				       address + frames->fde.size};
	struct reader *in = &placed.in;
	reader_le32(in);
	uint32_t cie_distance = reader_le32(in);
	if (!cie_distance)
		return false;
	uint64_t cie_address = address + sizeof(uint32_t) - cie_distance;
	struct augmentation extra;
	if (!parse_cie(frames->image, load_cie(frames, cie_address), fde, &extra))
		return false;
	fde->start = read_pointer(&placed, extra.pointer_encoding);
	fde->end = fde->start + read_value(in, extra.pointer_encoding);
	struct placed_reader data = {reader_slice(in, extra.has_data ? reader_uleb(in) : 0)};
	data.end_address = placed.end_address - in->left;
	fde->exception_table = read_optional_pointer(data, extra.table_encoding);
	fde->program = (struct bytes){in->next, in->left};
	return !in->overrun && fde->start < fde->end;
}

static bool load_linker_index(struct eh_frame *frames)
{
	struct elf_range header = frames->image->eh_frame_hdr;
	uint8_t bytes[12];
	if (header.size < sizeof(bytes) ||
	    !elf_image_read(frames->image, header.address, bytes, sizeof(bytes)))
		return false;
	struct reader in = reader_of(bytes, sizeof(bytes));
	uint8_t version = reader_u8(&in), section_encoding = reader_u8(&in);
	uint8_t count_encoding = reader_u8(&in), table_encoding = reader_u8(&in);
	read_value(&in, section_encoding);
	uint64_t count = read_value(&in, count_encoding);
	if (in.overrun || version != 1 || table_encoding != (FROM_TABLE | SDATA4) ||
	    count > MIN((uint64_t)MOST_ENTRIES,
			frames->image->size / sizeof(struct eh_frame_entry)))
		return false;
	vec_reserve(&frames->entries, count);
	if (!elf_image_read(frames->image, header.address + sizeof(bytes) - in.left,
			    frames->entries.items, count * sizeof(struct eh_frame_entry)))
		return false;
	frames->base = header.address;
	frames->entries.count = count;
	return true;
}

static int compare_entries(const void *left, const void *right)
{
	const struct eh_frame_entry *a = left, *b = right;
	return COMPARE(a->start, b->start);
}

// Returns how many bytes the records take.
static uint64_t index_records(struct eh_frame *frames, struct elf_range section)
{
	uint64_t at = 0;
	frames->base = section.address;
	for (; at < MIN(section.size, frames->image->size) && frames->entries.count < MOST_ENTRIES;
	     at += frames->fde.size) {
		struct fde fde;
		if (parse_fde(frames, section.address + at, &fde))
			vec_push(&frames->entries,
				 (struct eh_frame_entry){(int32_t)(fde.start - frames->base),
							 (int32_t)at});
		else if (!frames->fde.size)
			break;
	}
	vec_sort(&frames->entries, compare_entries);
	return at;
}

static void finish_loading(struct eh_frame *frames)
{
	for (size_t at = 0; at < frames->entries.count; at += ENTRIES_PER_MILESTONE)
		vec_push(&frames->milestones, frames->entries.items[at]);
	frames->loaded = true;
}

void eh_frame_index(struct eh_frame *frames, struct elf_range section)
{
	index_records(frames, section);
	finish_loading(frames);
}

// A file that the program carries as data has entries too, but not for code that can run here.
static bool indexes_own_code(const struct eh_frame *frames)
{
	vec_for_each(segment, &frames->image->segments) {
		if (frames->entries.count && segment->is_executable &&
		    eh_frame_start_of(frames, 0) >= segment->address &&
		    eh_frame_start_of(frames, frames->entries.count - 1) <
			    MIN(frames->base, segment->address + segment->file_bytes) &&
		    eh_frame_start_of(frames, 0) <= frames->image->entry + NEAR_ENTRY_BYTES)
			return true;
	}
	return false;
}

// Looks for the CIE with which compilers start the section.
static bool search_segment(struct eh_frame *frames, const struct elf_segment *segment,
			   uint64_t *budget)
{
	static const uint8_t mark[] = {0, 0, 0, 0, 1, 'z', 'R', 0};
	scoped_free uint8_t *chunk = xmalloc(SEARCH_STEP_BYTES);
	for (uint64_t at = sizeof(uint32_t); at + sizeof(mark) <= segment->file_bytes;) {
		size_t size = MIN(segment->file_bytes - at, (uint64_t)SEARCH_STEP_BYTES);
		if (*budget < size ||
		    !elf_image_read(frames->image, segment->address + at, chunk, size))
			return false;
		*budget -= size;
		const uint8_t *found = memmem(chunk, size, mark, sizeof(mark));
		if (!found) {
			at += size - sizeof(mark) + 1;
			continue;
		}
		uint64_t start = at + (uint64_t)(found - chunk) - sizeof(uint32_t);
		uint64_t length = index_records(
			frames, (struct elf_range){segment->address + start,
						   MIN(segment->file_bytes - start, *budget)});
		if (indexes_own_code(frames))
			return true;
		frames->entries.count = 0;
		*budget -= MIN(*budget, length);
		at = start + length + sizeof(mark);
	}
	return false;
}

// Static programs are often linked without .eh_frame_hdr, and may have lost their section headers.
static void build_index(struct eh_frame *frames)
{
	if (elf_image_has_sections(frames->image)) {
		index_records(frames, elf_image_section(frames->image, ".eh_frame"));
		return;
	}
	uint64_t budget = MOST_SEARCHED_BYTES;
	vec_for_each(segment, &frames->image->segments) {
		if (search_segment(frames, segment, &budget))
			return;
	}
}

size_t eh_frame_count(struct eh_frame *frames)
{
	if (frames->loaded)
		return frames->entries.count;
	if (!load_linker_index(frames))
		build_index(frames);
	finish_loading(frames);
	return frames->entries.count;
}

size_t eh_frame_count_up_to(struct eh_frame *frames, uint64_t address)
{
	if (!eh_frame_count(frames))
		return 0;
	int64_t relative = (int64_t)(address - frames->base);
	// A large index is seldom in the CPU's caches, and this misses them about once.
	size_t passed = vec_count_at_most(&frames->milestones, start, relative);
	if (!passed)
		return 0;
	size_t first = (passed - 1) * ENTRIES_PER_MILESTONE;
	VEC(const struct eh_frame_entry) near = {
		frames->entries.items + first,
		MIN(frames->entries.count - first, (size_t)ENTRIES_PER_MILESTONE)};
	vec_prefetch(&near);
	return first + vec_count_at_most(&near, start, relative);
}

uint64_t eh_frame_start_of(const struct eh_frame *frames, size_t entry)
{
	return frames->base + (uint64_t)frames->entries.items[entry].start;
}

bool eh_frame_get(struct eh_frame *frames, size_t entry, struct fde *fde)
{
	return entry < eh_frame_count(frames) &&
	       parse_fde(frames, frames->base + (uint64_t)frames->entries.items[entry].fde, fde);
}

void eh_frame_read_landing_pads(struct bytes table, uint64_t start, landing_pad_list *pads)
{
	struct reader in = reader_of(table.data, table.size);
	// Pads that count from somewhere else than the start come only from post-link optimizers.
	if (reader_u8(&in) != OMITTED)
		return;
	if (reader_u8(&in) != OMITTED)
		reader_uleb(&in); // where the types are
	uint8_t encoding = reader_u8(&in);
	uint64_t size = reader_uleb(&in);
	struct reader sites = reader_slice(&in, MIN(size, (uint64_t)MOST_RECORD_BYTES));
	while (sites.left) {
		uint64_t first = start + read_value(&sites, encoding);
		uint64_t end = first + read_value(&sites, encoding);
		uint64_t pad = read_value(&sites, encoding);
		reader_uleb(&sites); // the action
		if (pad && !sites.overrun)
			vec_push(pads, (struct landing_pad){{first, end}, start + pad});
	}
}
