// Says which function a slot of the GOT will point to, in a 64-bit file.
#pragma once

#include "base/map.h"
#include "binary/elf/image.h"

// Zero, with `image` set, is ready: the relocations load on first use.
struct elf_slots {
	const struct elf_image *image;
	bool loaded;
	uint64_t symbols, names; // addresses
	struct map symbol_by_slot;
};

struct slot_target {
	char name[64];	  // its start, if it is longer
	uint64_t address; // 0 unless this file defines it
};

void elf_slots_deinit(struct elf_slots *slots);
bool elf_slot_target(struct elf_slots *slots, uint64_t slot, struct slot_target *target);
