// What the agent has in place of this folder, which needs a decoder from another library.
#include "binary/unwind/derived.h"

struct unwind_row derived_row_at(struct unwind_table *table, uint64_t address, bool is_return)
{
	(void)table, (void)address, (void)is_return;
	return (struct unwind_row){.kind = ROW_NONE};
}

struct unwind_row derived_row_in_piece(struct unwind_table *table, const struct elf_image *piece,
				       uint64_t address, bool is_return)
{
	(void)piece;
	return derived_row_at(table, address, is_return);
}

uint32_t derived_frame_bytes(struct unwind_table *table, uint64_t start, uint64_t return_address)
{
	(void)table, (void)start, (void)return_address;
	return 0;
}

bool derived_is_dead_end(struct unwind_table *table, uint64_t address)
{
	(void)table, (void)address;
	return false;
}

void derived_rows_free(struct derived_rows *rows)
{
	(void)rows;
}
