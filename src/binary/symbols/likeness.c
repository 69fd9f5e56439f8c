#include "binary/symbols/likeness.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "binary/isa/isa.h"

enum { MOST_TRIED = 256, MOST_DECODED_BYTES = 1 << 16, MOST_SEGMENTS = 1024 };
enum { LONGEST_INSTRUCTION_BYTES = 15 };
// In another build two of three addresses miss. In the right one a few do, after data or a jump
// over a prefix.
enum { FITS_PER_MISFIT = 3 };

static bool spans_pages(uint64_t start, uint64_t end, uint64_t bytes, unsigned machine)
{
	uint64_t largest_page = machine == EM_AARCH64 ? 64 << 10 : 4 << 10;
	for (uint64_t page = 4 << 10; page <= largest_page; page *= 4) {
		if (end + -end % page - (start - start % page) == bytes)
			return true;
	}
	return false;
}

bool code_has_mapped_size(const struct elf_file *file, uint64_t mapped_bytes)
{
	GElf_Ehdr header;
	GElf_Phdr segment, first = {0};
	uint64_t end = 0;
	if (!gelf_getehdr(file->elf, &header))
		return false;
	for (int i = 0; i < MOST_SEGMENTS && gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		if (segment.p_flags & PF_X &&
		    spans_pages(segment.p_vaddr, segment.p_vaddr + segment.p_filesz, mapped_bytes,
				header.e_machine))
			return true;
		first = end ? first : segment;
		end = segment.p_vaddr + segment.p_memsz;
	}
	// A loader takes room for all the segments by mapping the first that long.
	return first.p_flags & PF_X &&
	       spans_pages(first.p_vaddr, end, mapped_bytes, header.e_machine);
}

void likeness_init(struct likeness *likeness, const struct elf_image *image)
{
	*likeness = (struct likeness){{image}, {image}};
}

void likeness_deinit(struct likeness *likeness)
{
	eh_frame_deinit(&likeness->frames);
	go_table_deinit(&likeness->go);
	map_deinit(&likeness->tried);
}

static bool find_function(struct likeness *likeness, uint64_t address, struct address_range *range)
{
	struct eh_frame *frames = &likeness->frames;
	struct fde fde;
	struct go_function go;
	size_t index;
	if (eh_frame_get(frames, eh_frame_count_up_to(frames, address) - 1, &fde) &&
	    address < fde.end && !fde.is_signal_frame)
		*range = (struct address_range){fde.start, fde.end};
	else if (go_table_find(&likeness->go, address, &index) &&
		 go_table_get(&likeness->go, index, &go))
		*range = (struct address_range){go.start, go.end};
	else
		return false;
	return range_contains(*range, address);
}

void likeness_try(struct likeness *likeness, uint64_t offset)
{
	const struct elf_image *image = likeness->frames.image;
	if (likeness->tried.count == MOST_TRIED || map_get(&likeness->tried, offset) != MAP_NONE)
		return;
	map_put(&likeness->tried, offset, true);
	uint64_t address;
	if (!elf_image_address_of(image, offset, &address)) {
		likeness->misfits++;
		return;
	}
	const struct isa *isa = isa_of_elf_machine(image->machine);
	struct address_range function;
	if (!isa || !find_function(likeness, address, &function) ||
	    address - function.start > MOST_DECODED_BYTES)
		return;
	size_t size = MIN(function.end, address + LONGEST_INSTRUCTION_BYTES) - function.start;
	scoped_free uint8_t *code = xmalloc(size);
	if (!elf_image_read(image, function.start, code, size))
		return;
	struct instruction in = {function.start};
	while (in.address + in.size <= address) {
		size_t at = in.address + in.size - function.start;
		in = isa_decode(isa, function.start + at, (struct bytes){code + at, size - at});
	}
	if (in.address == address ||
	    (instruction_is_call(&in) && in.address + in.size == address + 1))
		likeness->fits++;
	else
		likeness->misfits++;
}

bool likeness_is_refuted(const struct likeness *likeness)
{
	return likeness->fits < FITS_PER_MISFIT * likeness->misfits;
}
