// What unwinding needs of an ELF file: its segments, build-id and bytes by address.
//
// Only the kernel touches the file: one that is cut short or rewritten meanwhile makes reads fail,
// where a load from a mapping would raise SIGBUS.
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "base/vec.h"

enum { ELF_MOST_BUILD_ID_BYTES = 64 };

struct elf_segment {
	uint64_t address, offset, file_bytes;
	bool is_executable;
};

struct elf_range {
	uint64_t address, size;
};

struct elf_image {
	int fd;		     // not owned; -1 for an image in memory, or one that is pinned
	void *pinned;	     // a mapping of the file, or NULL
	struct bytes memory; // not owned
	uint64_t size;
	uint16_t machine; // EM_*; 0 unless it is a little-endian 64-bit ELF file, or one of i386
	bool is_32_bit;
	uint64_t entry;
	VEC(struct elf_segment) segments;
	struct elf_range eh_frame_hdr, dynamic;
	uint8_t build_id[ELF_MOST_BUILD_ID_BYTES];
	size_t build_id_bytes;
};

// A file that is not such an ELF file gives an image with no segments.
void elf_image_init_file(struct elf_image *image, int fd);
void elf_image_init_memory(struct elf_image *image, struct bytes memory);
// An image of bytes that lie at an address, and have no headers.
void elf_image_init_piece(struct elf_image *image, uint16_t machine, uint64_t address,
			  struct bytes memory);
void elf_image_deinit(struct elf_image *image);
// Keeps hold of the file by a mapping. If that works, the image needs its descriptor no more.
bool elf_image_pin(struct elf_image *image);

bool elf_image_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address);
bool elf_image_holds(const struct elf_image *image, uint64_t address);
// Whether all `size` bytes at the address are in the file, and were read.
bool elf_image_read(const struct elf_image *image, uint64_t address, void *into, size_t size);
bool elf_image_read_offset(const struct elf_image *image, uint64_t offset, void *into, size_t size);
// Of an image in memory: its bytes from the address to the end of the segment; empty if none.
struct bytes elf_image_bytes_at(const struct elf_image *image, uint64_t address);
// Empty if the file has no such section, or no section headers.
struct elf_range elf_image_section(const struct elf_image *image, const char *name);
// Fills an empty buffer with a section as it is stored, if the file has one that is compressed or
// not as asked, and no larger than `most_bytes`.
bool elf_image_read_section(const struct elf_image *image, const char *name, bool is_compressed,
			    size_t most_bytes, struct buffer *into);
bool elf_image_has_sections(const struct elf_image *image);
