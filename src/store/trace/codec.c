#include "store/trace/codec.h"

#include "base/macros.h"
#include "store/trace/format.h"

enum coding {
	NO_FIELD,
	NUMBER, // ULEB128
	DELTA,	// SLEB128, from the same field of the block's previous record of that kind
	TEXT,	// NUL-terminated
	BYTES,	// after a ULEB128 size
};

struct field {
	enum coding coding;
	uint8_t offset, size;
};

#define FIELD(coding, member)                                                                      \
	{                                                                                          \
		coding, offsetof(struct trace_record, member),                                     \
			sizeof(((struct trace_record *)0)->member)                                 \
	}

// A field's position is its column number on disk: add new ones at the end.
static const struct field layouts[TRACE_KINDS][TRACE_MOST_FIELDS + 1] = {
	[TRACE_INFO] = {FIELD(TEXT, info.key), FIELD(TEXT, info.value)},
	[TRACE_STATE] = {FIELD(DELTA, state.time_ns), FIELD(NUMBER, state.change),
			 FIELD(TEXT, state.text)},
	[TRACE_PROCESS] = {FIELD(DELTA, process.id), FIELD(DELTA, process.pid),
			   FIELD(TEXT, process.name)},
	[TRACE_THREAD] = {FIELD(DELTA, thread.id), FIELD(DELTA, thread.process),
			  FIELD(DELTA, thread.tid), FIELD(NUMBER, thread.continues),
			  FIELD(TEXT, thread.name), FIELD(DELTA, thread.since_ns)},
	[TRACE_MODULE] = {FIELD(DELTA, module.id), FIELD(NUMBER, module.type),
			  FIELD(TEXT, module.path), FIELD(TEXT, module.live_path),
			  FIELD(TEXT, module.root), FIELD(BYTES, module.build_id),
			  FIELD(NUMBER, module.file_bytes), FIELD(NUMBER, module.modified_ns),
			  FIELD(BYTES, module.image)},
	[TRACE_SYMBOL] = {FIELD(NUMBER, symbol.module), FIELD(DELTA, symbol.start),
			  FIELD(NUMBER, symbol.size), FIELD(DELTA, symbol.since_ns),
			  FIELD(TEXT, symbol.name)},
	[TRACE_FRAME] = {FIELD(DELTA, frame.id), FIELD(NUMBER, frame.module),
			 FIELD(DELTA, frame.offset)},
	[TRACE_STACK] = {FIELD(DELTA, stack.id), FIELD(DELTA, stack.parent),
			 FIELD(NUMBER, stack.frame)},
	[TRACE_SAMPLE] = {FIELD(DELTA, sample.time_ns), FIELD(DELTA, sample.weight_ns),
			  FIELD(DELTA, sample.thread), FIELD(DELTA, sample.stack),
			  FIELD(NUMBER, sample.cpu), FIELD(NUMBER, sample.kind),
			  FIELD(NUMBER, sample.concurrency), FIELD(NUMBER, sample.event)},
	[TRACE_NAME] = {FIELD(DELTA, name.id), FIELD(TEXT, name.text)},
	[TRACE_ANNOTATION] = {FIELD(DELTA, annotation.time_ns), FIELD(NUMBER, annotation.type),
			      FIELD(DELTA, annotation.thread), FIELD(NUMBER, annotation.domain),
			      FIELD(NUMBER, annotation.name), FIELD(DELTA, annotation.key)},
	[TRACE_CALL_COUNT] = {FIELD(NUMBER, call_count.process), FIELD(NUMBER, call_count.module),
			      FIELD(DELTA, call_count.offset), FIELD(NUMBER, call_count.count),
			      FIELD(TEXT, call_count.why_not)},
	[TRACE_OBJECT] = {FIELD(DELTA, object.id), FIELD(DELTA, object.process),
			  FIELD(NUMBER, object.type), FIELD(DELTA, object.address),
			  FIELD(NUMBER, object.module), FIELD(NUMBER, object.module_address),
			  FIELD(NUMBER, object.frame), FIELD(TEXT, object.name)},
	[TRACE_EPISODE] = {FIELD(DELTA, episode.time_ns), FIELD(NUMBER, episode.length_ns),
			   FIELD(NUMBER, episode.type), FIELD(NUMBER, episode.flags),
			   FIELD(NUMBER, episode.thread), FIELD(NUMBER, episode.stack),
			   FIELD(NUMBER, episode.object), FIELD(NUMBER, episode.imbalance_ns),
			   FIELD(NUMBER, episode.idle_ns)},
	[TRACE_CONCURRENCY] = {FIELD(DELTA, concurrency.begin_ns), FIELD(DELTA, concurrency.end_ns),
			       FIELD(NUMBER, concurrency.threads),
			       FIELD(NUMBER, concurrency.length_ns)},
	[TRACE_EVENT] = {FIELD(NUMBER, event.id), FIELD(TEXT, event.name),
			 FIELD(NUMBER, event.period), FIELD(NUMBER, event.precision),
			 FIELD(NUMBER, event.flags), FIELD(NUMBER, event.count),
			 FIELD(NUMBER, event.enabled_ns), FIELD(NUMBER, event.running_ns)},
};

void trace_encoder_deinit(struct trace_encoder *encoder)
{
	buffer_deinit(&encoder->order);
	for (size_t kind = 0; kind < TRACE_KINDS; kind++) {
		for (size_t i = 0; i < TRACE_MOST_FIELDS; i++)
			buffer_deinit(&encoder->columns[kind][i]);
	}
}

static void encode_field(struct field field, const void *member, uint64_t *previous,
			 struct buffer *column)
{
	if (field.coding == TEXT) {
		const char *text = *(const char *const *)member;
		buffer_append(column, text, text ? strnlen(text, TRACE_MOST_FIELD_BYTES) : 0);
		buffer_append(column, "", 1);
	} else if (field.coding == BYTES) {
		const struct bytes *bytes = member;
		size_t size = MIN(bytes->size, (size_t)TRACE_MOST_FIELD_BYTES);
		buffer_uleb(column, size);
		buffer_append(column, bytes->data, size);
	} else {
		uint64_t value = 0;
		memcpy(&value, member, field.size);
		if (field.coding == NUMBER)
			buffer_uleb(column, value);
		else
			buffer_sleb(column, (int64_t)(value - *previous));
		*previous = value;
	}
}

void trace_encode(struct trace_encoder *encoder, const struct trace_record *record)
{
	buffer_uleb(&encoder->order, record->kind);
	const struct field *fields = layouts[record->kind];
	for (size_t i = 0; fields[i].coding != NO_FIELD; i++) {
		struct buffer *column = &encoder->columns[record->kind][i];
		size_t before = column->size;
		encode_field(fields[i], (const char *)record + fields[i].offset,
			     &encoder->previous[record->kind][i], column);
		encoder->bytes += column->size - before;
	}
}

static void move_column(struct buffer *column, struct buffer *out)
{
	buffer_uleb(out, column->size);
	buffer_append(out, column->data, column->size);
	column->size = 0;
}

void trace_encoder_finish(struct trace_encoder *encoder, struct buffer *out)
{
	move_column(&encoder->order, out);
	for (size_t kind = 0; kind < TRACE_KINDS; kind++) {
		for (size_t i = 0; i < TRACE_MOST_FIELDS; i++) {
			if (!encoder->columns[kind][i].size)
				continue;
			buffer_uleb(out, kind);
			buffer_uleb(out, i);
			move_column(&encoder->columns[kind][i], out);
		}
	}
	memset(encoder->previous, 0, sizeof(encoder->previous));
	encoder->bytes = 0;
}

struct column {
	struct reader in;
	uint64_t previous;
	bool present;
};

static bool decode_field(struct field field, struct column *column, void *member)
{
	struct reader *in = &column->in;
	if (field.coding == TEXT) {
		*(const char **)member = reader_string(in);
	} else if (field.coding == BYTES) {
		struct reader bytes = reader_slice(in, reader_uleb(in));
		*(struct bytes *)member = (struct bytes){bytes.next, bytes.left};
	} else {
		column->previous = field.coding == NUMBER
					   ? reader_uleb(in)
					   : column->previous + (uint64_t)reader_sleb(in);
		memcpy(member, &column->previous, field.size);
	}
	return !(in->overrun && column->present);
}

struct error *trace_decode(struct bytes payload, trace_visitor *visit, void *context,
			   bool *malformed)
{
	struct reader in = reader_of(payload.data, payload.size);
	struct reader order = reader_slice(&in, reader_uleb(&in));
	struct column columns[TRACE_KINDS][TRACE_MOST_FIELDS] = {0};
	*malformed = true;
	while (in.left) {
		uint64_t kind = reader_uleb(&in), index = reader_uleb(&in);
		if (kind >= TRACE_KINDS || index >= TRACE_MOST_FIELDS)
			return NULL;
		columns[kind][index] =
			(struct column){reader_slice(&in, reader_uleb(&in)), 0, true};
	}
	while (order.left && !in.overrun) {
		uint64_t kind = reader_uleb(&order);
		if (kind >= TRACE_KINDS || !columns[kind][0].present)
			return NULL;
		struct trace_record record = {.kind = (enum trace_kind)kind};
		const struct field *fields = layouts[kind];
		for (size_t i = 0; fields[i].coding != NO_FIELD; i++) {
			if (!decode_field(fields[i], &columns[kind][i],
					  (char *)&record + fields[i].offset))
				return NULL;
		}
		TRY(visit(context, &record));
	}
	*malformed = in.overrun;
	return NULL;
}
