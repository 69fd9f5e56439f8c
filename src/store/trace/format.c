#include "store/trace/format.h"

#include <xxhash.h>

uint32_t trace_block_checksum(const uint8_t *block, size_t stored_bytes)
{
	size_t skipped = offsetof(struct trace_block, stored_bytes);
	return (uint32_t)XXH3_64bits(block + skipped,
				     sizeof(struct trace_block) - skipped + stored_bytes);
}
