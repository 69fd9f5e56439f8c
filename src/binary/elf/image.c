#include "binary/elf/image.h"

#include "base/file.h"
#include "base/macros.h"
#include "base/memory.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_SEGMENTS = 1024, MOST_NOTE_BYTES = 4096 };

static bool read_offset(const struct elf_image *image, uint64_t offset, void *into, size_t size)
{
	if (offset > image->size || size > image->size - offset)
		return false;
	if (image->pinned)
		return read_memory_of(getpid(), (uintptr_t)image->pinned + offset, into, size) ==
		       size;
	if (image->fd >= 0)
		return read_at(image->fd, into, size, offset);
	memcpy(into, image->memory.data + offset, size);
	return true;
}

// These three widen what is used of a 32-bit file's headers.
static bool read_header(const struct elf_image *image, Elf64_Ehdr *header)
{
	if (!read_offset(image, 0, header, sizeof(*header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	if (header->e_ident[EI_CLASS] != ELFCLASS32)
		return header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine != EM_386;
	Elf32_Ehdr narrow;
	memcpy(&narrow, header, sizeof(narrow));
	*header = (Elf64_Ehdr){.e_machine = narrow.e_machine,
			       .e_entry = narrow.e_entry,
			       .e_phoff = narrow.e_phoff,
			       .e_phnum = narrow.e_phnum,
			       .e_shoff = narrow.e_shoff,
			       .e_shnum = narrow.e_shnum,
			       .e_shstrndx = narrow.e_shstrndx};
	return narrow.e_machine == EM_386;
}

static Elf64_Phdr segment_at(const struct elf_image *image, const uint8_t *bytes)
{
	Elf64_Phdr wide;
	Elf32_Phdr narrow;
	if (!image->is_32_bit) {
		memcpy(&wide, bytes, sizeof(wide));
		return wide;
	}
	memcpy(&narrow, bytes, sizeof(narrow));
	return (Elf64_Phdr){.p_type = narrow.p_type,
			    .p_flags = narrow.p_flags,
			    .p_offset = narrow.p_offset,
			    .p_vaddr = narrow.p_vaddr,
			    .p_filesz = narrow.p_filesz,
			    .p_memsz = narrow.p_memsz,
			    .p_align = narrow.p_align};
}

static bool read_section(const struct elf_image *image, const Elf64_Ehdr *header, size_t index,
			 Elf64_Shdr *section)
{
	Elf32_Shdr narrow;
	if (!image->is_32_bit)
		return read_offset(image, header->e_shoff + index * sizeof(*section), section,
				   sizeof(*section));
	if (!read_offset(image, header->e_shoff + index * sizeof(narrow), &narrow, sizeof(narrow)))
		return false;
	*section = (Elf64_Shdr){.sh_name = narrow.sh_name,
				.sh_type = narrow.sh_type,
				.sh_flags = narrow.sh_flags,
				.sh_addr = narrow.sh_addr,
				.sh_offset = narrow.sh_offset,
				.sh_size = narrow.sh_size};
	return true;
}

static void find_build_id(struct elf_image *image, const Elf64_Phdr *segment)
{
	uint8_t notes[MOST_NOTE_BYTES];
	size_t size = MIN(sizeof(notes), segment->p_filesz);
	if (!read_offset(image, segment->p_offset, notes, size))
		return;
	size_t alignment = segment->p_align == 8 ? 8 : 4;
	for (struct reader in = reader_of(notes, size); in.left;) {
		uint32_t name_bytes = reader_le32(&in), id_bytes = reader_le32(&in);
		uint32_t type = reader_le32(&in);
		const uint8_t *name = reader_take(&in, name_bytes);
		reader_take(&in, (in.left - size) % alignment);
		const uint8_t *id = reader_take(&in, id_bytes);
		if (name && id && type == NT_GNU_BUILD_ID && name_bytes == sizeof("GNU") &&
		    memcmp(name, "GNU", name_bytes) == 0 && id_bytes <= sizeof(image->build_id)) {
			memcpy(image->build_id, id, id_bytes);
			image->build_id_bytes = id_bytes;
		}
		reader_take(&in, (in.left - size) % alignment);
	}
}

static void read_segments(struct elf_image *image)
{
	Elf64_Ehdr header;
	if (!read_header(image, &header) || header.e_phnum > MOST_SEGMENTS)
		return;
	image->is_32_bit = header.e_machine == EM_386;
	size_t each = image->is_32_bit ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr);
	scoped_vec VEC(uint8_t) table = {0};
	vec_resize(&table, header.e_phnum * each);
	if (!read_offset(image, header.e_phoff, table.items, table.count))
		return;
	image->machine = header.e_machine;
	image->entry = header.e_entry;
	for (size_t at = 0; at < table.count; at += each) {
		const Elf64_Phdr entry = segment_at(image, table.items + at), *segment = &entry;
		if (segment->p_type == PT_LOAD)
			vec_push(&image->segments,
				 (struct elf_segment){segment->p_vaddr, segment->p_offset,
						      segment->p_filesz, segment->p_flags & PF_X});
		else if (segment->p_type == PT_GNU_EH_FRAME)
			image->eh_frame_hdr =
				(struct elf_range){segment->p_vaddr, segment->p_filesz};
		else if (segment->p_type == PT_DYNAMIC)
			image->dynamic = (struct elf_range){segment->p_vaddr, segment->p_filesz};
		else if (segment->p_type == PT_NOTE && !image->build_id_bytes)
			find_build_id(image, segment);
	}
}

void elf_image_init_file(struct elf_image *image, int fd)
{
	struct stat status;
	*image = (struct elf_image){.fd = fd};
	if (fstat(fd, &status))
		return;
	image->size = (uint64_t)status.st_size;
	read_segments(image);
}

void elf_image_init_memory(struct elf_image *image, struct bytes memory)
{
	*image = (struct elf_image){.fd = -1, .memory = memory, .size = memory.size};
	read_segments(image);
}

void elf_image_init_piece(struct elf_image *image, uint16_t machine, uint64_t address,
			  struct bytes memory)
{
	*image = (struct elf_image){.fd = -1,
				    .memory = memory,
				    .size = memory.size,
				    .machine = machine,
				    .is_32_bit = machine == EM_386};
	vec_push(&image->segments, (struct elf_segment){address, 0, memory.size, true});
}

static void unpin(struct elf_image *image)
{
	if (image->pinned)
		munmap(image->pinned, image->size);
	image->pinned = NULL;
}

bool elf_image_pin(struct elf_image *image)
{
	void *mapping = mmap(NULL, image->size, PROT_READ, MAP_PRIVATE, image->fd, 0);
	image->pinned = mapping == MAP_FAILED ? NULL : mapping;
	// A container's filter may forbid that way of reading.
	if (image->pinned && !read_offset(image, 0, &(char){0}, 1))
		unpin(image);
	return image->pinned;
}

void elf_image_deinit(struct elf_image *image)
{
	unpin(image);
	vec_deinit(&image->segments);
}

bool elf_image_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address)
{
	vec_for_each(segment, &image->segments) {
		if (offset - segment->offset < segment->file_bytes) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

bool elf_image_holds(const struct elf_image *image, uint64_t address)
{
	vec_for_each(segment, &image->segments) {
		uint64_t inside = address - segment->address;
		if (inside < segment->file_bytes)
			return segment->offset + inside < image->size;
	}
	return false;
}

bool elf_image_read(const struct elf_image *image, uint64_t address, void *into, size_t size)
{
	vec_for_each(segment, &image->segments) {
		uint64_t inside = address - segment->address;
		if (inside < segment->file_bytes && size <= segment->file_bytes - inside)
			return read_offset(image, segment->offset + inside, into, size);
	}
	return false;
}

bool elf_image_read_offset(const struct elf_image *image, uint64_t offset, void *into, size_t size)
{
	return read_offset(image, offset, into, size);
}

struct bytes elf_image_bytes_at(const struct elf_image *image, uint64_t address)
{
	const struct bytes *file = &image->memory;
	vec_for_each(segment, &image->segments) {
		uint64_t inside = address - segment->address, offset = segment->offset + inside;
		if (inside < segment->file_bytes && offset < file->size)
			return (struct bytes){file->data + offset, MIN(segment->file_bytes - inside,
								       file->size - offset)};
	}
	return (struct bytes){0};
}

// Zero if there is none.
static Elf64_Shdr find_section(const struct elf_image *image, const char *name)
{
	Elf64_Ehdr header;
	Elf64_Shdr names, section;
	char found[32];
	size_t name_bytes = strlen(name) + 1;
	if (name_bytes > sizeof(found) || !read_header(image, &header) ||
	    !read_section(image, &header, header.e_shstrndx, &names))
		return (Elf64_Shdr){0};
	for (size_t i = 0; i < header.e_shnum; i++) {
		if (read_section(image, &header, i, &section) &&
		    read_offset(image, names.sh_offset + section.sh_name, found, name_bytes) &&
		    memcmp(found, name, name_bytes) == 0)
			return section;
	}
	return (Elf64_Shdr){0};
}

struct elf_range elf_image_section(const struct elf_image *image, const char *name)
{
	Elf64_Shdr section = find_section(image, name);
	return (struct elf_range){section.sh_addr, section.sh_size};
}

bool elf_image_read_section(const struct elf_image *image, const char *name, bool is_compressed,
			    size_t most_bytes, struct buffer *into)
{
	Elf64_Shdr section = find_section(image, name);
	size_t size = section.sh_size;
	if (!size || size > MIN(most_bytes, image->size) || section.sh_type == SHT_NOBITS ||
	    is_compressed != !!(section.sh_flags & SHF_COMPRESSED) ||
	    !read_offset(image, section.sh_offset, buffer_reserve(into, size), size))
		return false;
	into->size = size;
	return true;
}

bool elf_image_has_sections(const struct elf_image *image)
{
	Elf64_Ehdr header;
	Elf64_Shdr first;
	return read_header(image, &header) && header.e_shoff &&
	       read_section(image, &header, 0, &first);
}
