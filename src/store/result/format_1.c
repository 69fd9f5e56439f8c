// The declarations here are frozen: they say what is on users' disks.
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
	struct store_contents now; // first, so that today's tables have their own offsets
	VEC(struct event_1) events;
	VEC(struct stream_chunk) event_chunks;
	VEC(struct header_1) headers;
};

// clang-format off
#define TABLE(name, vector) TABLE_IN(contents_1, name, vector)
#define CHUNK_FIELDS \
	FIELD(sample_chunk, first_ns), FIELD(sample_chunk, last_ns), FIELD(sample_chunk, rows), \
	SAMPLES("times", COLUMN_TIME), SAMPLES("weights", COLUMN_WEIGHT), \
	SAMPLES("stacks", COLUMN_STACK), SAMPLES("threads", COLUMN_THREAD), \
	SAMPLES("cpus", COLUMN_CPU), SAMPLES("kinds", COLUMN_KIND), \
	SAMPLES("concurrencies", COLUMN_CONCURRENCY), SAMPLES("tasks", COLUMN_TASK), \
	SAMPLES("frames", COLUMN_FRAME), SAMPLES("regions", COLUMN_REGION), \
	SAMPLES("objects", COLUMN_LABEL)

// In the order of the checksum. One with only a name is today's, less any columns added since.
static const struct stored_table tables[] = {
	{"info"}, {"modules"}, {"source_files"}, {"functions"}, {"scopes"}, {"frames"},
	{"stack_chunks"}, {"ranks"}, {"processes"}, {"threads"}, {"intervals"}, {"span_names"},
	{"spans"},
	{TABLE("sync_objects", now.profile.label_values), {FIELD(label_value, type),
		FIELD(label_value, name), FIELD(label_value, frame), FIELD(label_value, address)}},
	{"call_counts"}, {"concurrency"},
	{TABLE("sample_chunks", now.sample_chunks), {CHUNK_FIELDS}},
	{TABLE("events", events), {FIELD(event, name), FIELD(event, period),
		FIELD(event, precision), FIELD(event, flags), FIELD(event, count),
		FIELD(event, sample_count), FIELD(event, enabled_ns), FIELD(event, running_ns),
		FIELD(event_1, first_chunk), FIELD(event_1, chunk_count)}},
	{TABLE("event_chunks", event_chunks), {CHUNK_FIELDS}},
	{"code_ranges"}, {"code_chunks"},
	{TABLE("result", headers), {FIELD(header_1, elapsed_ns), FIELD(header_1, trace_bytes),
		FIELD(header_1, checksum)}},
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

// One checksum runs through all rows. `present` is as load_table gives it.
static uint64_t sum_rows(const struct store_contents *contents, const struct stored_table *table,
			 uint32_t present, uint64_t checksum)
{
	struct stored_rows rows = store_rows(contents, table->offset);
	for (size_t row = 0; row < rows.count; row++) {
		uint64_t digests[MOST_FIELDS];
		size_t count = 0;
		for (size_t i = 0; table->fields[i].name; i++) {
			if (present >> i & 1)
				digests[count++] = field_digest(
					&table->fields[i], rows.items + row * table->row_bytes);
		}
		checksum = XXH3_64bits_withSeed(digests, count * sizeof(*digests), checksum);
	}
	return checksum;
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
		object->type_name = profile_text(profile, type_names[object->type]);
		if (object->type == TYPE_FILE && !*object->name)
			object->name = profile_text(profile, "[Unknown file]");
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
	uint64_t stored = 0, checksum = 0;
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		const struct stored_table *table =
			tables[i].row_bytes ? &tables[i] : store_table_named(tables[i].name);
		uint32_t present;
		if (!load_table(loader, table, &present))
			return error_damaged_result(table->name);
		loader->lost_table = present ? loader->lost_table : table->name;
		// The header comes last, and was summed before it held the checksum.
		vec_for_each(header, &old->headers) {
			vec_push(&old->now.headers,
				 (struct store_header){header->elapsed_ns, header->trace_bytes});
			stored = header->checksum;
			header->checksum = 0;
		}
		checksum = sum_rows(&old->now, table, present, checksum);
	}
	loader->is_changed = old->headers.count != 1 || checksum != stored;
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
