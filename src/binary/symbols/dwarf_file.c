#include "binary/symbols/dwarf_file.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"

#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

enum {
	COMPRESSED_BY_ZSTD = 2, // ELFCOMPRESS_ZSTD, which older headers lack
	// Debug information packs 3 to 20 times; deflate cannot pass 1,032.
	MOST_PACKING_RATIO = 1032,
	MOST_MINI_DEBUG_BYTES = 256 << 20,
	HUGE_PAGE_BYTES = 2 << 20,
};

// Location lists, macros and name indexes are often half of the whole.
static const char *const needed_sections[] = {
	"abbrev", "addr",     "aranges", "info",	"line",	 "line_str",
	"ranges", "rnglists", "str",	 "str_offsets", "types",
};

bool dwarf_unpack(uint32_t method, struct reader packed, void *plain, size_t size)
{
	if (method == COMPRESSED_BY_ZSTD)
		return ZSTD_decompress(plain, size, packed.next, packed.left) == size;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool whole = inflater && method == ELFCOMPRESS_ZLIB &&
		     libdeflate_zlib_decompress(inflater, packed.next, packed.left, plain, size,
						NULL) == LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(inflater);
	return whole;
}

// Faulting megabytes in by small pages takes a third as long as inflating them.
static void *allocate_section(size_t size)
{
	if (size < HUGE_PAGE_BYTES)
		return malloc(size);
	size_t whole = (size + HUGE_PAGE_BYTES - 1) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
	void *section = aligned_alloc(HUGE_PAGE_BYTES, whole);
	if (section)
		madvise(section, whole, MADV_HUGEPAGE);
	return section;
}

// Empty on failure.
static struct bytes unpacked_bytes(struct dwarf_file *debug, const struct elf_file *file,
				   const struct elf_section *section)
{
	GElf_Chdr packing;
	struct bytes stored = elf_section_bytes(file, section);
	if (!gelf_getchdr(section->handle, &packing) ||
	    packing.ch_size / MOST_PACKING_RATIO > stored.size)
		return (struct bytes){0};
	struct reader packed = reader_of(stored.data, stored.size);
	reader_take(&packed, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT));
	void *plain = allocate_section(packing.ch_size);
	vec_push(&debug->unpacked, plain);
	if (!plain || !dwarf_unpack(packing.ch_type, packed, plain, packing.ch_size))
		return (struct bytes){0};
	return (struct bytes){plain, packing.ch_size};
}

bool dwarf_point_section_at(Elf_Scn *section, struct bytes contents)
{
	// Which of the two libdw reads depends on its version.
	Elf_Data *views[] = {elf_getdata(section, NULL), elf_rawdata(section, NULL)};
	if (!views[0] || !views[1])
		return false;
	for (size_t i = 0; i < COUNT_OF(views); i++) {
		views[i]->d_buf = (void *)contents.data;
		views[i]->d_size = contents.size;
		views[i]->d_type = ELF_T_BYTE;
	}
	return true;
}

// libdw would do this itself, but three times more slowly, and not for zstd.
static bool unpack_section(struct dwarf_file *debug, struct elf_file *file,
			   struct elf_section *section)
{
	struct bytes plain = unpacked_bytes(debug, file, section);
	if (!plain.data || !dwarf_point_section_at(section->handle, plain))
		return false;
	section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	return true;
}

struct bytes dwarf_file_read_section(struct dwarf_file *debug, const struct elf_file *file,
				     const char *name)
{
	for (struct elf_section section = {0}; elf_next_section(file, &section);) {
		if (strcmp(section.name, name) == 0)
			return section.header.sh_flags & SHF_COMPRESSED
				       ? unpacked_bytes(debug, file, &section)
				       : elf_section_bytes(file, &section);
	}
	return (struct bytes){0};
}

struct bytes dwarf_section_in_use(const struct elf_file *file, const char *kind)
{
	for (struct elf_section section = {0}; elf_next_section(file, &section);) {
		const char *prefix = starts_with(section.name, ".z") ? ".zdebug_" : ".debug_";
		if (!starts_with(section.name, prefix) ||
		    strcmp(section.name + strlen(prefix), kind) != 0)
			continue;
		const Elf_Data *data = elf_getdata(section.handle, NULL);
		if (data && data->d_buf)
			return (struct bytes){data->d_buf, data->d_size};
	}
	return (struct bytes){0};
}

// Whether it is needed, and not one more of a name that came before.
static bool claim_section(const char *kind, bool *claimed)
{
	for (size_t i = 0; i < COUNT_OF(needed_sections); i++) {
		if (strcmp(kind, needed_sections[i]) == 0 && !claimed[i])
			return claimed[i] = true;
	}
	return false;
}

void dwarf_file_init(struct dwarf_file *debug, struct elf_file *file)
{
	*debug = (struct dwarf_file){0};
	bool claimed[COUNT_OF(needed_sections)] = {0};
	for (struct elf_section section = {0}; elf_next_section(file, &section);) {
		bool shown;
		if (strncmp(section.name, ".debug_", strlen(".debug_")) == 0)
			shown = claim_section(section.name + strlen(".debug_"), claimed) &&
				(!(section.header.sh_flags & SHF_COMPRESSED) ||
				 unpack_section(debug, file, &section));
		else if (strcmp(section.name, ".gnu_debugaltlink") == 0)
			shown = false; // libdw would follow it without checking the build-id
		else
			continue;
		if (!shown)
			section.header.sh_type = SHT_NOBITS;
		gelf_update_shdr(section.handle, &section.header);
	}
	debug->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

void dwarf_file_deinit(struct dwarf_file *debug)
{
	dwarf_end(debug->dwarf);
	vec_for_each(bytes, &debug->unpacked)
		free(*bytes);
	vec_deinit(&debug->unpacked);
	debug->dwarf = NULL;
}

bool open_mini_debug_info(const struct elf_file *module, struct elf_file *symbols)
{
	struct bytes packed = elf_section_named(module, ".gnu_debugdata");
	lzma_stream stream = {.next_in = packed.data, .avail_in = packed.size};
	if (!packed.size || lzma_stream_decoder(&stream, MOST_MINI_DEBUG_BYTES, 0) != LZMA_OK)
		return false;
	scoped(buffer) struct buffer plain = {0};
	lzma_ret status = LZMA_OK;
	while (status == LZMA_OK && plain.size < MOST_MINI_DEBUG_BYTES) {
		stream.next_out = buffer_reserve(&plain, packed.size);
		stream.avail_out = packed.size;
		status = lzma_code(&stream, LZMA_FINISH);
		plain.size = stream.total_out;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END && elf_file_open_memory(symbols, &plain, module->path);
}
