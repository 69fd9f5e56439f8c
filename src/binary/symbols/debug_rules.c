#include "binary/symbols/debug_rules.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "binary/symbols/dwarf_file.h"

#include <libdeflate.h>

enum {
	// Only its checksum identifies a debug file without a build-id. This much takes about 50
	// ms.
	MOST_SUMMED_BYTES = 256 << 20,
	SUMMED_AT_ONCE_BYTES = 1 << 16,
	MOST_NOTE_BYTES = 4096,
	BUILD_ID_NOTE_HEAD_BYTES = 16,
};

struct rules_hunt {
	const struct elf_image *module;
	struct debug_link link;
	struct buffer *section;
};

static bool unpack_into(struct buffer *section, uint32_t method, uint64_t size,
			struct reader packed)
{
	if (packed.overrun || !size || size > DEBUG_FRAME_MOST_BYTES ||
	    !dwarf_unpack(method, packed, buffer_reserve(section, size), size))
		return false;
	section->size = size;
	return true;
}

static bool read_compressed(const struct elf_image *file, struct buffer *section)
{
	scoped(buffer) struct buffer stored = {0};
	if (elf_image_read_section(file, ".debug_frame", true, DEBUG_FRAME_MOST_BYTES, &stored)) {
		struct reader in = reader_of(stored.data, stored.size);
		size_t word_bytes = file->is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t);
		uint32_t method = (uint32_t)reader_uint(&in, word_bytes);
		uint64_t size = reader_uint(&in, word_bytes);
		reader_uint(&in, word_bytes); // the alignment
		return unpack_into(section, method, size, in);
	}
	// GNU's older way.
	elf_image_read_section(file, ".zdebug_frame", false, DEBUG_FRAME_MOST_BYTES, &stored);
	struct reader in = reader_of(stored.data, stored.size);
	reader_take(&in, strlen("ZLIB"));
	uint64_t size = __builtin_bswap64(reader_le64(&in));
	return unpack_into(section, ELFCOMPRESS_ZLIB, size, in);
}

static bool read_rules(const struct elf_image *file, struct buffer *section)
{
	return elf_image_read_section(file, ".debug_frame", false, DEBUG_FRAME_MOST_BYTES,
				      section) ||
	       read_compressed(file, section);
}

static bool has_checksum(const struct elf_image *file, uint32_t wanted)
{
	scoped_free uint8_t *bytes = xmalloc(SUMMED_AT_ONCE_BYTES);
	uint32_t checksum = 0;
	for (uint64_t at = 0, size; at < file->size; at += size) {
		size = MIN(file->size - at, (uint64_t)SUMMED_AT_ONCE_BYTES);
		if (file->size > MOST_SUMMED_BYTES || !elf_image_read_offset(file, at, bytes, size))
			return false;
		checksum = libdeflate_crc32(checksum, bytes, size);
	}
	return checksum == wanted;
}

static struct bytes build_id_of(const struct elf_image *image)
{
	return (struct bytes){image->build_id, image->build_id_bytes};
}

// The program headers of a debug file may be its module's, which do not lead to its notes.
static bool has_build_id(const struct elf_image *file, struct bytes wanted)
{
	scoped(buffer) struct buffer note = {0};
	elf_image_read_section(file, ".note.gnu.build-id", false, MOST_NOTE_BYTES, &note);
	struct reader in = reader_of(note.data, note.size);
	reader_take(&in, BUILD_ID_NOTE_HEAD_BYTES);
	return bytes_equal(build_id_of(file), wanted) ||
	       bytes_equal((struct bytes){in.next, in.left}, wanted);
}

static bool take_rules(void *context, int fd)
{
	const struct rules_hunt *hunt = context;
	struct bytes id = build_id_of(hunt->module);
	scoped(elf_image) struct elf_image file;
	elf_image_init_file(&file, fd);
	bool is_found = (!id.size || has_build_id(&file, id)) && read_rules(&file, hunt->section) &&
			(id.size || has_checksum(&file, hunt->link.checksum));
	if (!is_found)
		buffer_deinit(hunt->section);
	return is_found;
}

void find_debug_frame(const void *search, const struct sought_rules *module, struct buffer *section)
{
	const struct elf_image *image = module->image;
	if (read_rules(image, section))
		return;
	scoped(buffer) struct buffer link = {0};
	elf_image_read_section(image, ".gnu_debuglink", false, MOST_NOTE_BYTES, &link);
	struct rules_hunt hunt = {image, debug_link_parse((struct bytes){link.data, link.size}),
				  section};
	struct search_path offline = *(const struct search_path *)search;
	offline.offline = true;
	offline.roots = module->roots;
	struct file_identity wanted = {module->path, module->live_path,	 module->root ?: "",
				       -1,	     build_id_of(image), .image = image->memory};
	try_debug_files(&(struct file_search){&offline, &wanted}, hunt.link, take_rules, &hunt);
}
