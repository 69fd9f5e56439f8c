#include "store/result/code.h"

#include "base/cleanup.h"
#include "store/result/column.h"
#include "store/result/profile.h"

void code_listing_deinit(struct code_listing *listing)
{
	buffer_deinit(&listing->bytes);
	vec_deinit(&listing->lines);
}

void code_listing_encode(const struct code_listing *listing, uint64_t start, struct buffer *plain)
{
	buffer_append(plain, listing->bytes.data, listing->bytes.size);
	buffer_uleb(plain, listing->lines.count);
	struct code_line last = {start};
	vec_for_each(row, &listing->lines) {
		buffer_uleb(plain, row->address - last.address);
		buffer_sleb(plain, (int64_t)row->source_file - last.source_file);
		buffer_sleb(plain, (int64_t)row->line - last.line);
		last = *row;
	}
}

struct error *profile_read_code(const struct profile *profile, const struct code_range *range,
				struct code_listing *listing)
{
	listing->bytes.size = listing->lines.count = 0;
	scoped(buffer) struct buffer plain = {0};
	unpack_bytes(&profile->code_chunks.items[range->chunk].packed, CODE_CHUNK_MOST_BYTES,
		     &plain);
	struct reader in = reader_of(plain.data, plain.size);
	reader_take(&in, range->offset);
	struct reader code = reader_slice(&in, range->size);
	buffer_append(&listing->bytes, code.next, code.left);
	struct code_line row = {range->start};
	for (uint64_t left = reader_uleb(&in); left && !in.overrun; left--) {
		row.address += reader_uleb(&in);
		row.source_file += (uint32_t)reader_sleb(&in);
		row.line += (uint32_t)reader_sleb(&in);
		if (row.source_file >= profile->source_files.count)
			reader_fail(&in);
		vec_push(&listing->lines, row);
	}
	return in.overrun ? error_damaged_result("machine code") : NULL;
}
