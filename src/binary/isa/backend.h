// What an instruction set supplies. Everything else in this folder is the same for all of them.
#pragma once

#include "binary/isa/isa.h"

struct code_image;
struct listing;

// One way from a function's entry to each instruction. A table's address is the same on every way
// to its jump, so following any one of them backwards finds it.
struct trail {
	struct listing *listing;
	const uint32_t *came_from; // by instruction; NO_INSTRUCTION where the way begins
};

struct jump_table {
	uint64_t address;
	uint64_t base;	     // added to each entry
	uint8_t entry_bytes; // 8 for pointers
	uint32_t count;	     // 0 if the code does not check the index
	// Of smaller entries:
	bool is_unsigned;
	uint8_t shift;
};

struct isa {
	unsigned elf_machine;
	const char *uname_machine;
	void (*decode)(uint64_t address, struct bytes code, struct instruction *out);
	size_t (*format)(uint64_t address, struct bytes code, struct buffer *text);
	// Whether a computed jump takes its target from a table. The caller checks the entries.
	bool (*find_table)(const struct trail *trail, uint32_t jump, struct jump_table *table);
	// The slot from which straight code at `start` loads the target of the computed call or
	// jump at `address`, or 0. NULL where one instruction does both.
	uint64_t (*find_slot)(const struct code_image *image, uint64_t start, uint64_t address);
};

extern const struct isa isa_x86_64, isa_i386, isa_aarch64;
