#include "store/result/code.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "store/result/column.h"
#include "store/result/profile.h"

void code_listing_deinit(struct code_listing *listing)
{
	buffer_deinit(&listing->bytes);
	vec_deinit(&listing->lines);
	vec_deinit(&listing->targets);
	buffer_deinit(&listing->names);
}

void code_listing_clear(struct code_listing *listing)
{
	listing->bytes.size = listing->lines.count = listing->targets.count = 0;
	listing->names.size = 0;
}

void code_listing_add_target(struct code_listing *listing, uint64_t address, const char *name)
{
	vec_push(&listing->targets, (struct code_target){address, listing->names.size});
	buffer_append(&listing->names, name, strlen(name) + 1);
}

const char *code_listing_target(const struct code_listing *listing, uint64_t address)
{
	size_t count = vec_count_at_most(&listing->targets, address, address);
	const struct code_target *target = count ? &listing->targets.items[count - 1] : NULL;
	return target && target->address == address
		       ? (const char *)listing->names.data + target->name
		       : NULL;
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
	buffer_append(plain, listing->names.data, listing->names.size);
	uint64_t address = start;
	vec_for_each(target, &listing->targets) {
		buffer_uleb(plain, target->address - address);
		address = target->address;
	}
}

struct error *profile_read_code(const struct profile *profile, const struct code_range *range,
				struct code_listing *listing)
{
	code_listing_clear(listing);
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
	for (uint32_t left = MIN(range->targets, range->size); left && !in.overrun; left--)
		code_listing_add_target(listing, 0, reader_string(&in));
	uint64_t address = range->start;
	vec_for_each(target, &listing->targets)
		target->address = address += reader_uleb(&in);
	return in.overrun ? error_damaged_result("machine code") : NULL;
}

const struct module_file *profile_module_file(const struct profile *profile, uint32_t module)
{
	vec_for_each(file, &profile->module_files) {
		if (file->module == module)
			return file;
	}
	return NULL;
}

void found_code_deinit(struct found_code *found)
{
	vec_for_each(range, &found->ranges)
		code_listing_deinit(&range->listing);
	vec_deinit(&found->ranges);
	vec_for_each(lost, &found->lost)
		free(lost->rejected_path);
	vec_deinit(&found->lost);
}
