#include "binary/symbols/elf_file.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <elfutils/libdwelf.h>
#include <pthread.h>
#include <sys/stat.h>

#define MOST_COPIED_BYTES (UINT64_C(8) << 30)

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

static bool open_either(struct elf_file *file, const char *path, Elf_Cmd access)
{
	static pthread_once_t started = PTHREAD_ONCE_INIT;
	pthread_once(&started, start_libelf);
	file->path = xstrdup(path);
	file->elf = file->fd >= 0 ? elf_begin(file->fd, access, NULL)
				  : elf_memory((char *)file->memory.data, file->memory.size);
	if (elf_kind(file->elf) == ELF_K_ELF)
		file->bytes.data = (const uint8_t *)elf_rawfile(file->elf, &file->bytes.size);
	if (!file->bytes.data) {
		elf_file_deinit(file);
		return false;
	}
	const void *id;
	ssize_t id_bytes = dwelf_elf_gnu_build_id(file->elf, &id);
	if (id_bytes > 0)
		file->build_id = (struct bytes){id, (size_t)id_bytes};
	return true;
}

bool elf_file_map(struct elf_file *file, int fd, const char *path)
{
	*file = (struct elf_file){.fd = fd};
	// A private mapping, since section headers are edited before libdw sees them.
	return fd >= 0 && open_either(file, path, ELF_C_READ_MMAP_PRIVATE);
}

static bool only_root_can_write(const struct stat *status)
{
	return !status->st_uid && !(status->st_mode & S_IWOTH) &&
	       !(status->st_gid && (status->st_mode & S_IWGRP));
}

bool elf_file_open(struct elf_file *file, int fd, const char *path)
{
	struct stat status;
	if (geteuid() || fstat(fd, &status) || only_root_can_write(&status))
		return elf_file_map(file, fd, path);
	*file = (struct elf_file){.fd = fd};
	if ((uint64_t)status.st_size <= MOST_COPIED_BYTES)
		return open_either(file, path, ELF_C_READ);
	close_fd(&file->fd);
	return false;
}

bool elf_file_open_memory(struct elf_file *file, struct buffer *memory, const char *path)
{
	*file = (struct elf_file){.fd = -1, .memory = *memory};
	*memory = (struct buffer){0};
	return open_either(file, path, ELF_C_NULL);
}

void elf_file_replace_bytes(struct elf_file *file, struct buffer *memory)
{
	struct elf_file other;
	if (!elf_file_open_memory(&other, memory, file->path))
		return;
	other.fd = take_fd(&file->fd);
	elf_file_deinit(file);
	*file = other;
}

void elf_file_release_fd(struct elf_file *file)
{
	if (!file->path)
		return;
	elf_cntl(file->elf, ELF_C_FDDONE);
	close_fd(&file->fd);
}

void elf_file_deinit(struct elf_file *file)
{
	elf_file_release_fd(file);
	elf_end(file->elf);
	free(file->path);
	buffer_deinit(&file->memory);
	*file = (struct elf_file){0};
}

bool elf_next_section(const struct elf_file *file, struct elf_section *section)
{
	size_t names;
	if (!file->elf || elf_getshdrstrndx(file->elf, &names))
		return false;
	while ((section->handle = elf_nextscn(file->elf, section->handle))) {
		if (gelf_getshdr(section->handle, &section->header) &&
		    section->header.sh_type != SHT_NOBITS &&
		    (section->name = elf_strptr(file->elf, names, section->header.sh_name)))
			return true;
	}
	return false;
}

struct bytes elf_section_bytes(const struct elf_file *file, const struct elf_section *section)
{
	struct reader in = reader_of(file->bytes.data, file->bytes.size);
	reader_take(&in, section->header.sh_offset);
	in = reader_slice(&in, section->header.sh_size);
	return (struct bytes){in.next, in.left};
}

struct bytes elf_section_named(const struct elf_file *file, const char *name)
{
	for (struct elf_section section = {0}; elf_next_section(file, &section);) {
		if (strcmp(section.name, name) == 0)
			return elf_section_bytes(file, &section);
	}
	return (struct bytes){0};
}

bool elf_has_code(const struct elf_file *file)
{
	// A debug file keeps the headers of the code's sections, but not their contents.
	bool has_sections = false;
	for (struct elf_section section = {0}; elf_next_section(file, &section);) {
		if (section.header.sh_flags & SHF_EXECINSTR)
			return true;
		has_sections = true;
	}
	return file->elf && !has_sections;
}

bool elf_has_symbols(const struct elf_file *file)
{
	return elf_section_named(file, ".symtab").size;
}

bool elf_has_debug_info(const struct elf_file *file)
{
	return elf_section_named(file, ".debug_info").size ||
	       elf_section_named(file, ".zdebug_info").size;
}

char *build_id_text(struct bytes build_id)
{
	static const char digits[] = "0123456789abcdef";
	char *text = xcalloc(build_id.size + 1, 2);
	for (size_t i = 0; i < build_id.size; i++) {
		text[2 * i] = digits[build_id.data[i] >> 4];
		text[2 * i + 1] = digits[build_id.data[i] & 0xf];
	}
	return text;
}
