#include "store/trace/compress.h"

#include <zstd.h>

enum { COMPRESSION_LEVEL = 3 };

size_t trace_compress(struct bytes plain, uint8_t *into)
{
	size_t size = ZSTD_compress(into, plain.size, plain.data, plain.size, COMPRESSION_LEVEL);
	return ZSTD_isError(size) ? 0 : size; // it would have grown
}
