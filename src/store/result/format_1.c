// The declarations here are frozen: they say what is on users' disks, whatever today's become.
#include "store/result/format_1.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "store/result/column.h"
#include "store/result/events.h"

#include <xxhash.h>

struct event_1 {
	struct event event; // first, so that its fields have their own offsets
	uint32_t first_chunk, chunk_count;
};

struct header_1 {
	uint64_t elapsed_ns, trace_bytes, checksum;
};

struct contents_1 {
	struct store_contents now;
	VEC(struct event_1) events;
	VEC(struct stream_chunk) event_chunks;
	VEC(struct header_1) headers;
};

// clang-format off
#define TABLE(name, vector) TABLE_IN(contents_1, name, vector)
#define KEPT(vector) TABLE(#vector, now.profile.vector)
#define CHUNK_FIELDS \
	FIELD(sample_chunk, first_ns), FIELD(sample_chunk, last_ns), FIELD(sample_chunk, rows), \
	SAMPLES("times", COLUMN_TIME), SAMPLES("weights", COLUMN_WEIGHT), \
	SAMPLES("stacks", COLUMN_STACK), SAMPLES("threads", COLUMN_THREAD), \
	SAMPLES("cpus", COLUMN_CPU), SAMPLES("kinds", COLUMN_KIND), \
	SAMPLES("concurrencies", COLUMN_CONCURRENCY), SAMPLES("tasks", COLUMN_TASK), \
	SAMPLES("frames", COLUMN_FRAME), SAMPLES("regions", COLUMN_REGION), \
	SAMPLES("objects", COLUMN_LABEL)

// In the order of the checksum.
static const struct stored_table tables[] = {
	{KEPT(info), {FIELD(info_entry, key), FIELD(info_entry, value)}},
	{KEPT(modules), {FIELD(module, name), FIELD(module, path), FIELD(module, build_id),
		FIELD(module, rejected_path), FIELD(module, type), FIELD(module, state),
		FIELD(module, is_system)}},
	{KEPT(source_files), {FIELD(source_file, path), FIELD(source_file, content_hash),
		FIELD(source_file, newer_than_build)}},
	{KEPT(functions), {FIELD(function, name), FIELD(function, full_name),
		FIELD(function, module), FIELD(function, type), FIELD(function, source_file),
		FIELD(function, line), FIELD(function, start)}},
	{KEPT(scopes), {TYPED(FIELD_PARENT, scope, parent), FIELD(scope, type),
		FIELD(scope, function), FIELD(scope, source_file), FIELD(scope, line),
		FIELD(scope, start), FIELD(scope, vectorization), FIELD(scope, is_part)}},
	{KEPT(frames), {FIELD(frame, scope), FIELD(frame, source_file), FIELD(frame, line),
		FIELD(frame, address), FIELD(frame, block), FIELD(frame, offset)}},
	{TABLE("stack_chunks", now.stack_chunks), {FIELD(stack_chunk, rows),
		FIELD(stack_chunk, parents), FIELD(stack_chunk, frames)}},
	{KEPT(ranks), {FIELD(rank, number), FIELD(rank, host), FIELD(rank, status),
		FIELD(rank, partial)}},
	{KEPT(processes), {FIELD(process, name), FIELD(process, pid), FIELD(process, rank)}},
	{KEPT(threads), {FIELD(thread, name), FIELD(thread, process), FIELD(thread, tid),
		FIELD(thread, continues)}},
	{KEPT(intervals), {FIELD(interval, type), FIELD(interval, label), TIME(interval, begin_ns),
		TIME(interval, end_ns)}, .is_packed = true},
	{KEPT(span_names), {FIELD(span_name, type), FIELD(span_name, name),
		FIELD(span_name, domain), FIELD(span_name, frame)}},
	{KEPT(spans), {TIME(span, begin_ns), FIELD(span, length_ns), FIELD(span, name),
		FIELD(span, thread), FIELD(span, value), FIELD(span, gain_ns)}, .is_packed = true},
	{TABLE("sync_objects", now.profile.label_values), {FIELD(label_value, type),
		FIELD(label_value, name), FIELD(label_value, frame), FIELD(label_value, address)}},
	{KEPT(call_counts), {FIELD(call_count, process), FIELD(call_count, frame),
		FIELD(call_count, count), FIELD(call_count, why_not)}},
	{KEPT(concurrency), {TIME(concurrency, begin_ns), TIME(concurrency, end_ns),
		FIELD(concurrency, threads), FIELD(concurrency, length_ns)}, .is_packed = true},
	{TABLE("sample_chunks", now.sample_chunks), {CHUNK_FIELDS}},
	{TABLE("events", events), {FIELD(event, name), FIELD(event, period),
		FIELD(event, precision), FIELD(event, flags), FIELD(event, count),
		FIELD(event, sample_count), FIELD(event, enabled_ns), FIELD(event, running_ns),
		FIELD(event_1, first_chunk), FIELD(event_1, chunk_count)}},
	{TABLE("event_chunks", event_chunks), {CHUNK_FIELDS}},
	{KEPT(code_ranges), {FIELD(code_range, function), FIELD(code_range, start),
		FIELD(code_range, size), FIELD(code_range, chunk), FIELD(code_range, offset)}},
	{KEPT(code_chunks), {FIELD(code_chunk, packed)}},
	{TABLE("result", headers), {FIELD(header_1, elapsed_ns), FIELD(header_1, trace_bytes),
		FIELD(header_1, checksum)}},
	{0},
};

static const struct stream wait_streams[] = {
	{"wait", "cpu", "Wait Time", "Wait Time", "Wait Count", "sync-object",
		.timing = TIMING_BEGINS, .flags = STREAM_IS_MAJOR},
	{"preempted", "cpu", "Preempted Time", "Preempted Time",
		.timing = TIMING_BEGINS, .flags = STREAM_LACKS_STACKS},
	{"blame", "cpu", "Caused Wait", "Caused Wait", .timing = TIMING_SHARED},
};
static const struct label sync_object = {"sync-object", "Sync Object", "Sync Object Type",
	"[No known object]", "Wait Time,CPU Time:Spin Time"};
static const char *const type_names[] = {"", "Mutex", "Read-Write Lock", "Spin Lock",
	"Condition Variable", "Semaphore", "Barrier", "Futex", "Thread Join", "Child Process",
	"Sleep", "Poll", "Signal", "File", "Socket", "Pipe", "Page Fault", "System Call",
	"[Connecting to Kelvin]", ""};
// clang-format on

// Waits lay among the samples of CPU time, as kinds of their own.
enum { KIND_WAIT = 11, KIND_WAIT_CONTINUED, KIND_PREEMPTED, KIND_BLAME, TYPE_FILE = 13 };

static void contents_1_deinit(struct contents_1 *old)
{
	vec_deinit(&old->events);
	vec_for_each(chunk, &old->event_chunks)
		sample_chunk_deinit(&chunk->samples);
	vec_deinit(&old->event_chunks);
	vec_deinit(&old->headers);
}

static bool is_unchanged(struct contents_1 *old)
{
	if (old->headers.count != 1)
		return false;
	uint64_t stored = old->headers.items[0].checksum, checksum = 0;
	old->headers.items[0].checksum = 0;
	for (const struct stored_table *table = tables; table->name; table++) {
		struct stored_rows rows = store_rows(&old->now, table->offset);
		for (size_t row = 0; row < rows.count; row++) {
			uint64_t digests[MOST_FIELDS];
			size_t count = 0;
			for (const struct stored_field *field = table->fields; field->name; field++)
				digests[count++] =
					field_digest(field, rows.items + row * table->row_bytes);
			checksum =
				XXH3_64bits_withSeed(digests, count * sizeof(*digests), checksum);
		}
	}
	return checksum == stored;
}

// Turns the kinds of waits into their streams. Says if there were any. Each kind is one byte; a
// column that is damaged stays so, for the decoder to find.
static bool mark_waits(struct sample_chunk *chunk)
{
	scoped(buffer) struct buffer kinds = {0}, streams = {0};
	unpack_bytes(&chunk->columns[COLUMN_KIND], SAMPLE_CHUNK_ROWS, &kinds);
	for (size_t row = 0; row < kinds.size; row++) {
		uint8_t kind = kinds.data[row];
		if (kind < KIND_WAIT || kind > KIND_BLAME)
			continue;
		if (!streams.size)
			memset(buffer_reserve(&streams, kinds.size), 0, kinds.size);
		streams.size = kinds.size;
		streams.data[row] = kind == KIND_BLAME ? 3 : kind == KIND_PREEMPTED ? 2 : 1;
		kinds.data[row] = kind == KIND_WAIT_CONTINUED ? SAMPLE_CONTINUED : SAMPLE_COMPLETE;
	}
	if (streams.size) {
		pack_column(&kinds, &chunk->columns[COLUMN_KIND]);
		pack_column(&streams, &chunk->columns[COLUMN_STREAM]);
	}
	return streams.size;
}

static struct error *migrate_waits(struct store_contents *now)
{
	struct profile *profile = &now->profile;
	bool has_waits = profile_info(profile, "records_waits");
	vec_for_each(chunk, &now->sample_chunks)
		has_waits |= mark_waits(&chunk->samples);
	for (size_t i = 0; has_waits && i < COUNT_OF(wait_streams); i++)
		profile_add_stream(profile, &wait_streams[i]);
	if (has_waits || profile->label_values.count > 1)
		profile_add_label(profile, &sync_object);
	vec_for_each(object, &profile->label_values) {
		if (object->type >= COUNT_OF(type_names))
			return error_damaged_result("sync_objects");
		object->type_name = intern_string(&profile->strings, type_names[object->type]);
		if (object->type == TYPE_FILE && !*object->name)
			object->name = intern_string(&profile->strings, "[Unknown file]");
	}
	return NULL;
}

static struct error *migrate_events(struct contents_1 *old)
{
	struct profile *profile = &old->now.profile;
	if (old->events.count > MOST_EVENTS)
		return error_damaged_result("events");
	vec_for_each(event, &old->events)
		vec_push(&profile->events, event->event);
	profile_declare_events(profile);
	size_t next = 0;
	for (size_t i = 0; i < old->events.count; i++) {
		const struct event_1 *event = &old->events.items[i];
		if (event->first_chunk != next ||
		    event->chunk_count > old->event_chunks.count - next)
			return error_damaged_result("events");
		next += event->chunk_count;
		uint32_t stream = profile->events.items[i].stream;
		for (size_t chunk = event->first_chunk; stream && chunk < next; chunk++) {
			struct sample_chunk *samples = &old->event_chunks.items[chunk].samples;
			vec_push(&old->now.sample_chunks, (struct stream_chunk){*samples, stream});
			*samples = (struct sample_chunk){0};
		}
	}
	return NULL;
}

static struct error *migrate(struct table_loader *loader, struct contents_1 *old)
{
	for (const struct stored_table *table = tables; table->name; table++) {
		uint32_t present;
		if (!load_table(loader, table, &present))
			return error_damaged_result(table->name);
		loader->lost_table = present ? loader->lost_table : table->name;
	}
	loader->is_changed = !is_unchanged(old);
	vec_for_each(header, &old->headers)
		vec_push(&old->now.headers,
			 (struct store_header){header->elapsed_ns, header->trace_bytes});
	struct profile *profile = &old->now.profile;
	profile_add_defaults(profile);
	profile->streams.items[STREAM_OF_CPU_TIME].period = info_number(profile, INFO_INTERVAL_NS);
	TRY(migrate_waits(&old->now));
	return migrate_events(old);
}

struct error *load_format_1(struct table_loader *loader)
{
	scoped(contents_1) struct contents_1 old = {0};
	struct store_contents *contents = loader->contents;
	loader->contents = &old.now;
	struct error *err = migrate(loader, &old);
	*contents = old.now;
	loader->contents = contents;
	return err;
}
