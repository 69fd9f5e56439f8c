// Rules for x86-64 code that has none, worked out from its instructions.
#pragma once

#include "binary/elf/slots.h"
#include "binary/unwind/table.h"

// The row at an address of the ELF file; ROW_NONE where the code leaves doubt. A return address is
// given as it is, not less one.
struct unwind_row derived_row_at(struct unwind_table *table, uint64_t address, bool is_return);
// The same for a piece of code whose surroundings are unknown, compiled into the table. It looks
// only for the way to a return, and keeps nothing.
struct unwind_row derived_row_in_piece(struct unwind_table *table, const struct elf_image *piece,
				       uint64_t address, bool is_return);
// How far above the stack pointer the frame's address is during the call that returns to the
// address, in the function that has this start. 0 if that is not fixed.
uint32_t derived_frame_bytes(struct unwind_table *table, uint64_t start, uint64_t return_address);
// What the call that returns to the address imports, through the PLT or the GOT; false if nothing.
bool derived_import_called(struct unwind_table *table, uint64_t return_address,
			   struct slot_target *import);
// Whether the code there only ends the thread or the process.
bool derived_is_dead_end(struct unwind_table *table, uint64_t address);

void derived_rows_free(struct derived_rows *rows);
