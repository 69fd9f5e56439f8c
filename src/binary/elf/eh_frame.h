// Finds and parses the entries of .eh_frame, one at a time, so that opening a large file is cheap.
#pragma once

#include "base/address_range.h"
#include "base/buffer.h"
#include "binary/elf/image.h"

struct eh_frame_entry {
	int32_t start, fde; // relative to the index's `base`
};

// Zero, with `image` set, is ready: the index loads on first use.
struct eh_frame {
	const struct elf_image *image;
	bool loaded;
	uint64_t base;
	VEC(struct eh_frame_entry) entries;    // sorted by start
	VEC(struct eh_frame_entry) milestones; // some of them, where a search begins
	// C++ has one for functions with handlers and one for the rest. The latest is first.
	struct loaded_cie {
		uint64_t address;
		struct buffer record;
	} cies[2];
	struct buffer fde;
};

// The unwind description of one run of code. Its programs last until the next lookup.
struct fde {
	uint64_t start, end;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_register;
	uint64_t exception_table; // its address, or 0
	bool is_signal_frame;
	struct bytes initial_program, program;
};

void eh_frame_deinit(struct eh_frame *frames);
// For an image whose headers do not say where the entries are. Call it first.
void eh_frame_index(struct eh_frame *frames, struct elf_range section);

// Entries are numbered in address order.
size_t eh_frame_count(struct eh_frame *frames);
// How many entries start at or before the address: only the last of those can cover it.
size_t eh_frame_count_up_to(struct eh_frame *frames, uint64_t address);
uint64_t eh_frame_start_of(const struct eh_frame *frames, size_t entry);
// False if the entry is malformed.
bool eh_frame_get(struct eh_frame *frames, size_t entry, struct fde *fde);

typedef VEC(struct landing_pad) landing_pad_list;

// Appends those of an exception table, given its bytes and the start of the code it belongs to.
void eh_frame_read_landing_pads(struct bytes table, uint64_t start, landing_pad_list *pads);
