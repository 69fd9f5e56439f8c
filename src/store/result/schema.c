#include "store/result/schema.h"

#include <stddef.h>
#include <xxhash.h>

#define VECTOR(member) offsetof(struct store_contents, member)
#define TABLE(name, member, type) name, VECTOR(member), sizeof(struct type)
#define FIELD(type, member, ...)                                                                   \
	{                                                                                          \
#member, .offset = offsetof(struct type, member), __VA_ARGS__                      \
	}
#define U32(row, member, below) FIELD(row, member, .limit = (below), .type = FIELD_U32)
#define U64(row, member) FIELD(row, member, .type = FIELD_U64)
#define TIME(row, member) FIELD(row, member, .type = FIELD_TIME)
#define TEXT(row, member) FIELD(row, member, .type = FIELD_TEXT)
#define BLOB(row, member) FIELD(row, member, .type = FIELD_BLOB)
#define INDEX(row, member, into)                                                                   \
	FIELD(row, member, .limit = VECTOR(profile.into), .type = FIELD_INDEX)
#define COLUMN(name, column)                                                                       \
	{                                                                                          \
		name, FIELD_BLOB, offsetof(struct sample_chunk, columns[column])                   \
	}

// These names and their order are on users' disks. docs/formats.md describes them.
// clang-format off
#define SAMPLE_CHUNK_FIELDS \
	U64(sample_chunk, first_ns), U64(sample_chunk, last_ns), \
	U32(sample_chunk, rows, SAMPLE_CHUNK_ROWS + 1), COLUMN("times", COLUMN_TIME), \
	COLUMN("weights", COLUMN_WEIGHT), COLUMN("stacks", COLUMN_STACK), \
	COLUMN("threads", COLUMN_THREAD), COLUMN("cpus", COLUMN_CPU), \
	COLUMN("kinds", COLUMN_KIND), COLUMN("concurrencies", COLUMN_CONCURRENCY), \
	COLUMN("tasks", COLUMN_TASK), COLUMN("frames", COLUMN_FRAME), \
	COLUMN("regions", COLUMN_REGION), COLUMN("objects", COLUMN_OBJECT)

const struct table store_tables[] = {
	{TABLE("info", profile.info, info_entry), {TEXT(info_entry, key), TEXT(info_entry, value)}},
	{TABLE("modules", profile.modules, module), {
		TEXT(module, name), TEXT(module, path), TEXT(module, build_id),
		TEXT(module, rejected_path), U32(module, type, MODULE_NONE + 1),
		U32(module, state, MODULE_COMPLETE + 1), U32(module, is_system, 2)}},
	{TABLE("source_files", profile.source_files, source_file), {
		TEXT(source_file, path), U64(source_file, content_hash),
		U32(source_file, newer_than_build, 2)}},
	{TABLE("functions", profile.functions, function), {
		TEXT(function, name), TEXT(function, full_name), INDEX(function, module, modules),
		U32(function, type, FUNCTION_PLACEHOLDER + 1),
		INDEX(function, source_file, source_files), U32(function, line, 0),
		U64(function, start)}},
	{TABLE("scopes", profile.scopes, scope), {
		FIELD(scope, parent, .type = FIELD_PARENT), U32(scope, type, SCOPE_LOOP + 1),
		INDEX(scope, function, functions), INDEX(scope, source_file, source_files),
		U32(scope, line, 0), U64(scope, start), TEXT(scope, vectorization),
		U32(scope, is_part, 2)}},
	{TABLE("frames", profile.frames, frame), {
		INDEX(frame, scope, scopes), INDEX(frame, source_file, source_files),
		U32(frame, line, 0), U64(frame, address), U64(frame, block), U64(frame, offset)}},
	{TABLE("stack_chunks", stack_chunks, stack_chunk), {
		U32(stack_chunk, rows, STACK_CHUNK_ROWS + 1), BLOB(stack_chunk, parents),
		BLOB(stack_chunk, frames)}},
	{TABLE("ranks", profile.ranks, rank), {
		U32(rank, number, 0), TEXT(rank, host), TEXT(rank, status), TEXT(rank, partial)}},
	{TABLE("processes", profile.processes, process), {
		TEXT(process, name), U32(process, pid, 0), U32(process, rank, 0)}},
	{TABLE("threads", profile.threads, thread), {
		TEXT(thread, name), INDEX(thread, process, processes), U32(thread, tid, 0),
		U32(thread, continues, 0)}},
	{TABLE("intervals", profile.intervals, interval), {
		U32(interval, type, INTERVAL_MARK + 1), TEXT(interval, label),
		TIME(interval, begin_ns), TIME(interval, end_ns)}, .is_packed = true},
	{TABLE("span_names", profile.span_names, span_name), {
		U32(span_name, type, SPAN_REGION + 1), TEXT(span_name, name),
		TEXT(span_name, domain), INDEX(span_name, frame, frames)}},
	{TABLE("spans", profile.spans, span), {
		TIME(span, begin_ns), U64(span, length_ns), INDEX(span, name, span_names),
		INDEX(span, thread, threads), U64(span, value), U64(span, gain_ns)},
		.is_packed = true},
	{TABLE("sync_objects", profile.sync_objects, sync_object), {
		U32(sync_object, type, SYNC_TYPES), TEXT(sync_object, name),
		INDEX(sync_object, frame, frames), U64(sync_object, address)}},
	{TABLE("call_counts", profile.call_counts, call_count), {
		INDEX(call_count, process, processes), INDEX(call_count, frame, frames),
		U64(call_count, count), TEXT(call_count, why_not)}},
	{TABLE("concurrency", profile.concurrency, concurrency), {
		TIME(concurrency, begin_ns), TIME(concurrency, end_ns),
		U32(concurrency, threads, 0), U64(concurrency, length_ns)}, .is_packed = true},
	{TABLE("sample_chunks", profile.samples.chunks, sample_chunk), {SAMPLE_CHUNK_FIELDS}},
	{TABLE("events", profile.events, event), {
		TEXT(event, name), U64(event, period), U32(event, precision, 0),
		U32(event, flags, 0), U64(event, count), U64(event, sample_count),
		U64(event, enabled_ns), U64(event, running_ns), U32(event, first_chunk, 0),
		U32(event, chunk_count, 0)}},
	{TABLE("event_chunks", profile.event_chunks, sample_chunk), {SAMPLE_CHUNK_FIELDS}},
	{TABLE("code_ranges", profile.code_ranges, code_range), {
		INDEX(code_range, function, functions), U64(code_range, start),
		U32(code_range, size, 0), INDEX(code_range, chunk, code_chunks),
		U32(code_range, offset, 0)}},
	{TABLE("code_chunks", profile.code_chunks, code_chunk), {BLOB(code_chunk, packed)}},
	{TABLE("result", headers, store_header), {
		U64(store_header, elapsed_ns), U64(store_header, trace_bytes),
		FIELD(store_header, checksum, .type = FIELD_CHECKSUM)}},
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
	vec_deinit(&contents->headers);
}

struct rows store_rows(const struct store_contents *contents, size_t offset)
{
	struct rows rows;
	memcpy(&rows, (const char *)contents + offset, sizeof(rows));
	return rows;
}

static uint64_t field_digest(const struct field *field, const void *value)
{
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
	case FIELD_CHECKSUM:
		return 0;
	default:
		return *(const uint32_t *)value;
	}
}

uint64_t store_checksum(const struct store_contents *contents)
{
	uint64_t checksum = 0;
	for (const struct table *table = store_tables; table->name; table++) {
		struct rows rows = store_rows(contents, table->offset);
		for (size_t row = 0; row < rows.count; row++) {
			uint64_t digests[MOST_FIELDS];
			size_t count = 0;
			for (const struct field *field = table->fields; field->name; field++)
				digests[count++] = field_digest(
					field, rows.items + row * table->row_bytes + field->offset);
			checksum =
				XXH3_64bits_withSeed(digests, count * sizeof(*digests), checksum);
		}
	}
	return checksum;
}

bool open_database(sqlite3 **database)
{
	return !sqlite3_open_v2(":memory:", database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
				NULL);
}

void close_database(sqlite3 **database)
{
	sqlite3_close(*database);
}

void close_statement(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
}
