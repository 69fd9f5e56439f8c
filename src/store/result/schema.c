#include "store/result/schema.h"

#include "base/macros.h"

#include <xxhash.h>

// clang-format off
#define TABLE(vector) TABLE_IN(store_contents, #vector, vector)
#define OF_PROFILE(vector) TABLE_IN(store_contents, #vector, profile.vector)
#define INDEX(row, member, into) \
	TYPED(FIELD_INDEX, row, member, offsetof(struct store_contents, profile.into))

// These names are on users' disks, and docs/formats.md describes them. A table or column can be
// added in the same format, if zero or empty is right for the results that lack it.
const struct stored_table store_tables[] = {
	{TABLE(checksums), {FIELD(column_checksum, table_name), FIELD(column_checksum, column_name),
		FIELD(column_checksum, checksum)}},
	{OF_PROFILE(info), {FIELD(info_entry, key), FIELD(info_entry, value)}},
	{OF_PROFILE(modules), {FIELD(module, name), FIELD(module, path), FIELD(module, build_id),
		FIELD(module, rejected_path), FIELD(module, type, MODULE_NONE + 1),
		FIELD(module, state, MODULE_COMPLETE + 1), FIELD(module, is_system, 2),
		FIELD(module, machine)}},
	{OF_PROFILE(source_files), {FIELD(source_file, path), FIELD(source_file, content_hash),
		FIELD(source_file, newer_than_build, 2)}},
	{OF_PROFILE(functions), {FIELD(function, name), FIELD(function, full_name),
		INDEX(function, module, modules), FIELD(function, type, FUNCTION_PLACEHOLDER + 1),
		INDEX(function, source_file, source_files), FIELD(function, line),
		FIELD(function, start)}},
	{OF_PROFILE(scopes), {TYPED(FIELD_PARENT, scope, parent),
		FIELD(scope, type, SCOPE_LOOP + 1), INDEX(scope, function, functions),
		INDEX(scope, source_file, source_files), FIELD(scope, line), FIELD(scope, start),
		FIELD(scope, vectorization), FIELD(scope, is_part, 2)}},
	{OF_PROFILE(frames), {INDEX(frame, scope, scopes), INDEX(frame, source_file, source_files),
		FIELD(frame, line), FIELD(frame, address), FIELD(frame, block),
		FIELD(frame, offset)}},
	{TABLE(stack_chunks), {FIELD(stack_chunk, rows, STACK_CHUNK_ROWS + 1),
		FIELD(stack_chunk, parents), FIELD(stack_chunk, frames)}},
	{OF_PROFILE(ranks), {FIELD(rank, number), FIELD(rank, host), FIELD(rank, status),
		FIELD(rank, partial)}},
	{OF_PROFILE(processes), {FIELD(process, name), FIELD(process, pid), FIELD(process, rank)}},
	{OF_PROFILE(threads), {FIELD(thread, name), INDEX(thread, process, processes),
		FIELD(thread, tid), FIELD(thread, continues)}},
	{OF_PROFILE(intervals), {FIELD(interval, type, INTERVAL_MARK + 1), FIELD(interval, label),
		TIME(interval, begin_ns), TIME(interval, end_ns)}, .is_packed = true},
	{OF_PROFILE(span_names), {FIELD(span_name, type, SPAN_REGION + 1), FIELD(span_name, name),
		FIELD(span_name, domain), INDEX(span_name, frame, frames)}},
	{OF_PROFILE(spans), {TIME(span, begin_ns), FIELD(span, length_ns),
		INDEX(span, name, span_names), INDEX(span, thread, threads), FIELD(span, value),
		FIELD(span, gain_ns)}, .is_packed = true},
	{OF_PROFILE(call_counts), {INDEX(call_count, process, processes),
		INDEX(call_count, frame, frames), FIELD(call_count, count),
		FIELD(call_count, why_not)}},
	{OF_PROFILE(concurrency), {TIME(concurrency, begin_ns), TIME(concurrency, end_ns),
		FIELD(concurrency, threads), FIELD(concurrency, length_ns)}, .is_packed = true},
	{OF_PROFILE(streams), {FIELD(stream, name), FIELD(stream, beside), FIELD(stream, sum),
		FIELD(stream, brief), FIELD(stream, count), FIELD(stream, label),
		FIELD(stream, unit), FIELD(stream, timing), FIELD(stream, flags),
		FIELD(stream, period)}},
	{OF_PROFILE(labels), {FIELD(label, key), FIELD(label, header), FIELD(label, type_header),
		FIELD(label, none), FIELD(label, ranked_by)}},
	{OF_PROFILE(label_values), {FIELD(label_value, label), FIELD(label_value, name),
		FIELD(label_value, type_name), FIELD(label_value, type),
		INDEX(label_value, frame, frames), FIELD(label_value, address)}},
	{TABLE(sample_chunks), {INDEX(stream_chunk, stream, streams), FIELD(sample_chunk, first_ns),
		FIELD(sample_chunk, last_ns), FIELD(sample_chunk, rows, SAMPLE_CHUNK_ROWS + 1),
		SAMPLES("times", COLUMN_TIME), SAMPLES("weights", COLUMN_WEIGHT),
		SAMPLES("stacks", COLUMN_STACK), SAMPLES("threads", COLUMN_THREAD),
		SAMPLES("cpus", COLUMN_CPU), SAMPLES("kinds", COLUMN_KIND),
		SAMPLES("concurrencies", COLUMN_CONCURRENCY), SAMPLES("tasks", COLUMN_TASK),
		SAMPLES("frames", COLUMN_FRAME), SAMPLES("regions", COLUMN_REGION),
		SAMPLES("labels", COLUMN_LABEL), SAMPLES("second_labels", COLUMN_LABEL + 1)}},
	{OF_PROFILE(events), {FIELD(event, name), FIELD(event, period), FIELD(event, precision),
		FIELD(event, flags), FIELD(event, count), FIELD(event, sample_count),
		FIELD(event, enabled_ns), FIELD(event, running_ns), INDEX(event, stream, streams)}},
	{OF_PROFILE(code_ranges), {INDEX(code_range, function, functions), FIELD(code_range, start),
		FIELD(code_range, size), INDEX(code_range, chunk, code_chunks),
		FIELD(code_range, offset), FIELD(code_range, targets)}},
	{OF_PROFILE(code_chunks), {FIELD(code_chunk, packed)}},
	{OF_PROFILE(omitted_code), {INDEX(omitted_code, function, functions),
		FIELD(omitted_code, bytes)}, .is_packed = true},
	{OF_PROFILE(module_files), {INDEX(module_file, module, modules), FIELD(module_file, path),
		FIELD(module_file, debug_path), FIELD(module_file, bytes),
		FIELD(module_file, modified_ns)}},
	{TABLE_IN(store_contents, "result", headers), {FIELD(store_header, elapsed_ns),
		FIELD(store_header, trace_bytes)}},
	{0},
};
// clang-format on

void store_contents_deinit(struct store_contents *contents)
{
	vec_for_each(chunk, &contents->stack_chunks) {
		buffer_deinit(&chunk->parents);
		buffer_deinit(&chunk->frames);
	}
	vec_deinit(&contents->stack_chunks);
	vec_deinit(&contents->sample_chunks);
	vec_deinit(&contents->headers);
	vec_deinit(&contents->checksums);
}

const struct stored_table *store_table_named(const char *name)
{
	const struct stored_table *table = store_tables;
	while (table->name && strcmp(table->name, name) != 0)
		table++;
	return table->name ? table : NULL;
}

struct stored_rows store_rows(const struct store_contents *contents, size_t offset)
{
	struct stored_rows rows;
	memcpy(&rows, (const char *)contents + offset, sizeof(rows));
	return rows;
}

uint64_t field_digest(const struct stored_field *field, const uint8_t *row)
{
	const void *value = row + field->offset;
	switch (field->type) {
	case FIELD_U64:
	case FIELD_TIME:
		return *(const uint64_t *)value;
	case FIELD_TEXT:
		return XXH3_64bits(*(const char *const *)value,
				   strlen(*(const char *const *)value));
	case FIELD_BLOB:
		return XXH3_64bits(((const struct buffer *)value)->data,
				   ((const struct buffer *)value)->size);
	default:
		return *(const uint32_t *)value;
	}
}

uint64_t column_checksum(const struct store_contents *contents, const struct stored_table *table,
			 const struct stored_field *field)
{
	struct stored_rows rows = store_rows(contents, table->offset);
	uint64_t checksum = 0, digests[256];
	for (size_t first = 0; first < rows.count; first += COUNT_OF(digests)) {
		size_t count = MIN(rows.count - first, COUNT_OF(digests));
		for (size_t i = 0; i < count; i++)
			digests[i] =
				field_digest(field, rows.items + (first + i) * table->row_bytes);
		checksum = XXH3_64bits_withSeed(digests, count * sizeof(*digests), checksum);
	}
	return checksum;
}
