// Without a build-id, nothing proves that a file is the one that a recording ran. But another build
// usually shows: its code has another size, or the recorded addresses fall inside its instructions.
#pragma once

#include "base/map.h"
#include "binary/elf/eh_frame.h"
#include "binary/elf/go_table.h"
#include "binary/symbols/elf_file.h"

// Whether a loader maps that many bytes of the file as code.
bool code_has_mapped_size(const struct elf_file *file, uint64_t mapped_bytes);

struct likeness {
	struct eh_frame frames;
	struct go_table go;
	struct map tried;
	unsigned fits, misfits;
};

// The image must outlive it.
void likeness_init(struct likeness *likeness, const struct elf_image *image);
void likeness_deinit(struct likeness *likeness);

// Takes the offset of an instruction that ran, or of the last byte of a call.
void likeness_try(struct likeness *likeness, uint64_t offset);
bool likeness_is_refuted(const struct likeness *likeness);
