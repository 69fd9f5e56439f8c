#include "binary/symbols/section_table.h"

#include <assert.h>
#include <stdbool.h>

static bool is_wide(const struct buffer *file)
{
	return file->data[EI_CLASS] == ELFCLASS64;
}

static void append_header(struct buffer *file, GElf_Shdr wide)
{
	Elf32_Shdr narrow = {wide.sh_name,
			     wide.sh_type,
			     (uint32_t)wide.sh_flags,
			     (uint32_t)wide.sh_addr,
			     (uint32_t)wide.sh_offset,
			     (uint32_t)wide.sh_size,
			     wide.sh_link,
			     wide.sh_info,
			     (uint32_t)wide.sh_addralign,
			     (uint32_t)wide.sh_entsize};
	if (is_wide(file))
		buffer_append(file, &wide, sizeof(wide));
	else
		buffer_append(file, &narrow, sizeof(narrow));
}

// The last section holds the names.
static void point_to_table(struct buffer *file, size_t offset, uint16_t count)
{
	if (is_wide(file)) {
		Elf64_Ehdr *header = (Elf64_Ehdr *)file->data;
		header->e_shoff = offset;
		header->e_shentsize = sizeof(Elf64_Shdr);
		header->e_shnum = count;
		header->e_shstrndx = count - 1;
	} else {
		Elf32_Ehdr *header = (Elf32_Ehdr *)file->data;
		header->e_shoff = (uint32_t)offset;
		header->e_shentsize = sizeof(Elf32_Shdr);
		header->e_shnum = count;
		header->e_shstrndx = count - 1;
	}
}

void append_section_table(struct buffer *file, const made_section_list *sections)
{
	assert(file->size >= sizeof(Elf64_Ehdr) && sections->count < SHN_LORESERVE - 2);
	GElf_Shdr names = {.sh_type = SHT_STRTAB, .sh_offset = file->size};
	buffer_append(file, "", 1);
	vec_for_each(section, sections)
		buffer_append(file, section->name, strlen(section->name) + 1);
	names.sh_size = file->size - names.sh_offset;
	buffer_append(file, &(uint64_t){0}, -file->size % sizeof(uint64_t));

	point_to_table(file, file->size, (uint16_t)(sections->count + 2));
	append_header(file, (GElf_Shdr){0});
	uint32_t name = 1;
	vec_for_each(section, sections) {
		GElf_Shdr header = section->header;
		header.sh_name = name;
		name += (uint32_t)strlen(section->name) + 1;
		append_header(file, header);
	}
	append_header(file, names);
}
