#include "store/trace/codec.h"

#include "base/alloc.h"
#include "base/macros.h"
#include "store/trace/format.h"

#include <assert.h>
#include <stdlib.h>

#define NUMBER(field) TRACE_COLUMN(TRACE_NUMBER, struct trace_record, field)
#define DELTA(field) TRACE_COLUMN(TRACE_DELTA, struct trace_record, field)
#define TEXT(field) TRACE_COLUMN(TRACE_TEXT, struct trace_record, field)
#define BYTES(field) TRACE_COLUMN(TRACE_BYTES, struct trace_record, field)
#define ENUM(count, field) TRACE_ENUM_COLUMN(count, struct trace_record, field)

// A column's position is its number on disk: add new ones at the end.
static const struct trace_column built_in[TRACE_KINDS][TRACE_MOST_COLUMNS + 1] = {
	[TRACE_INFO] = {TEXT(info.key), TEXT(info.value)},
	[TRACE_STATE] = {DELTA(state.time_ns), ENUM(TRACE_CHANGES, state.change), TEXT(state.text)},
	[TRACE_PROCESS] = {DELTA(process.id), DELTA(process.pid), TEXT(process.name)},
	[TRACE_THREAD] = {DELTA(thread.id), DELTA(thread.process), DELTA(thread.tid),
			  NUMBER(thread.continues), TEXT(thread.name), DELTA(thread.since_ns)},
	[TRACE_MODULE] = {DELTA(module.id), ENUM(TRACE_MODULE_TYPES, module.type),
			  TEXT(module.path), TEXT(module.live_path), TEXT(module.root),
			  BYTES(module.build_id), NUMBER(module.file_bytes),
			  NUMBER(module.modified_ns), BYTES(module.image),
			  NUMBER(module.mapped_bytes)},
	[TRACE_SYMBOL] = {NUMBER(symbol.module), DELTA(symbol.start), NUMBER(symbol.size),
			  DELTA(symbol.since_ns), TEXT(symbol.name)},
	[TRACE_FRAME] = {DELTA(frame.id), NUMBER(frame.module), DELTA(frame.offset)},
	[TRACE_STACK] = {DELTA(stack.id), DELTA(stack.parent), NUMBER(stack.frame)},
	[TRACE_SAMPLE] = {DELTA(sample.time_ns), DELTA(sample.weight_ns), DELTA(sample.thread),
			  DELTA(sample.stack), NUMBER(sample.cpu),
			  ENUM(SAMPLE_NOT_SAMPLED + 1, sample.kind), NUMBER(sample.concurrency),
			  NUMBER(sample.event)},
	[TRACE_NAME] = {DELTA(name.id), TEXT(name.text)},
	[TRACE_ANNOTATION] = {DELTA(annotation.time_ns), ENUM(ANNOTATION_TYPES, annotation.type),
			      DELTA(annotation.thread), NUMBER(annotation.domain),
			      NUMBER(annotation.name), DELTA(annotation.key)},
	[TRACE_CALL_COUNT] = {NUMBER(call_count.process), NUMBER(call_count.module),
			      DELTA(call_count.offset), NUMBER(call_count.count),
			      TEXT(call_count.why_not)},
	[TRACE_OBJECT] = {DELTA(object.id), DELTA(object.process), ENUM(SYNC_TYPES, object.type),
			  DELTA(object.address), NUMBER(object.module),
			  NUMBER(object.module_address), NUMBER(object.frame), TEXT(object.name)},
	[TRACE_EPISODE] = {DELTA(episode.time_ns), NUMBER(episode.length_ns),
			   ENUM(EPISODE_TYPES, episode.type), NUMBER(episode.flags),
			   NUMBER(episode.thread), NUMBER(episode.stack), NUMBER(episode.object),
			   NUMBER(episode.imbalance_ns), NUMBER(episode.idle_ns)},
	[TRACE_CONCURRENCY] = {DELTA(concurrency.begin_ns), DELTA(concurrency.end_ns),
			       NUMBER(concurrency.threads), NUMBER(concurrency.length_ns)},
	[TRACE_EVENT] = {NUMBER(event.id), TEXT(event.name), NUMBER(event.period),
			 NUMBER(event.precision), NUMBER(event.flags), NUMBER(event.count),
			 NUMBER(event.enabled_ns), NUMBER(event.running_ns)},
	[TRACE_EXIT] = {DELTA(exit.time_ns), DELTA(exit.thread)},
};

uint64_t *trace_layout_time(const struct trace_layout *layout, void *fields, const char *name)
{
	for (const struct trace_column *column = layout->columns; column->coding; column++) {
		if (column->size == sizeof(uint64_t) && strcmp(column->name, name) == 0)
			return (void *)((char *)fields + column->offset);
	}
	return NULL;
}

struct trace_record trace_record_copy(const struct trace_record *record)
{
	struct trace_record copy = *record;
	for (const struct trace_column *column = built_in[copy.kind]; column->coding; column++) {
		void *field = (char *)&copy + column->offset;
		const char **text = field;
		struct bytes *bytes = field;
		if (column->coding == TRACE_TEXT)
			*text = xstrdup(*text ?: "");
		else if (column->coding == TRACE_BYTES)
			bytes->data = bytes->size ? xmemdup(bytes->data, bytes->size) : NULL;
	}
	return copy;
}

void trace_record_free_parts(struct trace_record *copy)
{
	for (const struct trace_column *column = built_in[copy->kind]; column->coding; column++) {
		void *field = (char *)copy + column->offset;
		if (column->coding == TRACE_TEXT)
			free(*(char **)field);
		else if (column->coding == TRACE_BYTES)
			free((void *)((struct bytes *)field)->data);
	}
}

void trace_encoder_deinit(struct trace_encoder *encoder)
{
	buffer_deinit(&encoder->order);
	for (size_t kind = 0; kind < TRACE_MOST_KINDS; kind++) {
		for (size_t i = 0; i < TRACE_MOST_COLUMNS; i++)
			buffer_deinit(&encoder->columns[kind][i]);
	}
}

static void encode_field(struct trace_column column, const void *field, uint64_t *previous,
			 struct buffer *out)
{
	if (column.coding == TRACE_TEXT) {
		const char *text = *(const char *const *)field;
		buffer_append(out, text, text ? strnlen(text, TRACE_MOST_FIELD_BYTES) : 0);
		buffer_append(out, "", 1);
	} else if (column.coding == TRACE_BYTES) {
		const struct bytes *bytes = field;
		size_t size = MIN(bytes->size, (size_t)TRACE_MOST_FIELD_BYTES);
		buffer_uleb(out, size);
		buffer_append(out, bytes->data, size);
	} else {
		uint64_t value = 0;
		memcpy(&value, field, column.size);
		if (column.coding == TRACE_NUMBER)
			buffer_uleb(out, value);
		else
			buffer_sleb(out, (int64_t)(value - *previous));
		*previous = value;
	}
}

static void encode_fields(struct trace_encoder *encoder, uint32_t kind,
			  const struct trace_column *columns, const char *fields)
{
	buffer_uleb(&encoder->order, kind);
	for (size_t i = 0; columns[i].coding != TRACE_NO_COLUMN; i++) {
		struct buffer *out = &encoder->columns[kind][i];
		size_t before = out->size;
		encode_field(columns[i], fields + columns[i].offset, &encoder->previous[kind][i],
			     out);
		encoder->bytes += out->size - before;
	}
}

void trace_encode(struct trace_encoder *encoder, const struct trace_record *record)
{
	assert(record->kind < TRACE_KINDS);
	encode_fields(encoder, record->kind, built_in[record->kind], (const char *)record);
}

void trace_encode_own(struct trace_encoder *encoder, const struct trace_layout *layout,
		      const void *fields)
{
	assert(layout->kind >= TRACE_FIRST_OWN_KIND && layout->kind < TRACE_MOST_KINDS);
	encode_fields(encoder, layout->kind, layout->columns, fields);
}

static void append_column(struct buffer *out, uint64_t kind, uint64_t number, struct bytes values)
{
	buffer_uleb(out, kind);
	buffer_uleb(out, number);
	buffer_uleb(out, values.size);
	buffer_append(out, values.data, values.size);
}

static void finish_columns(struct trace_encoder *encoder, struct buffer *out)
{
	for (size_t kind = 0; kind < TRACE_MOST_KINDS; kind++) {
		for (size_t i = 0; i < TRACE_MOST_COLUMNS; i++) {
			struct buffer *column = &encoder->columns[kind][i];
			if (column->size)
				append_column(out, kind, i,
					      (struct bytes){column->data, column->size});
			column->size = 0;
		}
	}
	memset(encoder->previous, 0, sizeof(encoder->previous));
	encoder->order.size = encoder->bytes = 0;
}

void trace_encoder_finish(struct trace_encoder *encoder, struct buffer *out)
{
	buffer_uleb(out, encoder->order.size);
	buffer_append(out, encoder->order.data, encoder->order.size);
	finish_columns(encoder, out);
}

void trace_encoder_replace(struct trace_encoder *encoder, enum trace_kind replaced,
			   struct bytes payload, struct buffer *out)
{
	struct reader in = reader_of(payload.data, payload.size);
	reader_take(&in, reader_uleb(&in));
	buffer_append(out, payload.data, payload.size - in.left);
	while (in.left) {
		uint64_t kind = reader_uleb(&in), number = reader_uleb(&in);
		struct reader values = reader_slice(&in, reader_uleb(&in));
		if (kind != replaced)
			append_column(out, kind, number, (struct bytes){values.next, values.left});
	}
	finish_columns(encoder, out);
}

struct column_cursor {
	struct reader in;
	uint64_t value; // the latest
	bool is_present;
};

// What a block holds of one kind of record.
struct kind_cursor {
	const struct trace_column *known; // NULL for a kind that the reader does not know
	bool has_unknown_column;
	struct column_cursor columns[TRACE_MOST_COLUMNS];
};

static void decode_field(struct trace_column column, struct column_cursor *cursor, void *field)
{
	struct reader *in = &cursor->in;
	if (column.coding == TRACE_TEXT) {
		*(const char **)field = reader_string(in);
	} else if (column.coding == TRACE_BYTES) {
		struct reader bytes = reader_slice(in, reader_uleb(in));
		*(struct bytes *)field = (struct bytes){bytes.next, bytes.left};
	} else {
		cursor->value = column.coding == TRACE_NUMBER
					? reader_uleb(in)
					: cursor->value + (uint64_t)reader_sleb(in);
		memcpy(field, &cursor->value, column.size);
	}
}

enum record_state { RECORD_KNOWN, RECORD_UNKNOWN, RECORD_MALFORMED };

// Even a record that is to be skipped is read whole, so that the columns stay in step.
static enum record_state decode_fields(struct kind_cursor *kind, char *fields)
{
	enum record_state state = RECORD_KNOWN;
	if (!kind->columns[0].is_present)
		return RECORD_MALFORMED;
	for (size_t i = 0; kind->known[i].coding != TRACE_NO_COLUMN; i++) {
		struct trace_column column = kind->known[i];
		struct column_cursor *cursor = &kind->columns[i];
		decode_field(column, cursor, fields + column.offset);
		if (cursor->in.overrun && cursor->is_present)
			return RECORD_MALFORMED;
		if (column.value_count && cursor->value >= column.value_count)
			state = RECORD_UNKNOWN;
	}
	return state;
}

static void find_columns(struct reader *in, const struct trace_layout *const *layouts,
			 struct kind_cursor *kinds)
{
	for (size_t kind = TRACE_INFO; kind < TRACE_KINDS; kind++)
		kinds[kind].known = built_in[kind];
	for (; layouts && *layouts; layouts++) {
		uint32_t kind = (*layouts)->kind;
		// Two analyses must not claim one kind.
		assert(kind >= TRACE_FIRST_OWN_KIND && kind < TRACE_MOST_KINDS &&
		       !kinds[kind].known);
		kinds[kind].known = (*layouts)->columns;
	}
	while (in->left) {
		uint64_t kind = reader_uleb(in), number = reader_uleb(in);
		struct reader values = reader_slice(in, reader_uleb(in));
		if (kind >= TRACE_MOST_KINDS || !kinds[kind].known)
			continue;
		if (number < TRACE_MOST_COLUMNS &&
		    kinds[kind].known[number].coding != TRACE_NO_COLUMN)
			kinds[kind].columns[number] = (struct column_cursor){values, 0, true};
		else
			kinds[kind].has_unknown_column = true;
	}
}

struct error *trace_decode(struct bytes payload, const struct trace_layout *const *layouts,
			   trace_visitor *visit, void *context, struct payload_health *health)
{
	struct reader in = reader_of(payload.data, payload.size);
	struct reader order = reader_slice(&in, reader_uleb(&in));
	struct kind_cursor kinds[TRACE_MOST_KINDS] = {0};
	find_columns(&in, layouts, kinds);
	*health = (struct payload_health){.is_malformed = in.overrun};
	_Alignas(max_align_t) char own[TRACE_OWN_BYTES] = {0};
	while (order.left && !health->is_malformed) {
		uint64_t kind = reader_uleb(&order);
		struct trace_record record = {.kind = (enum trace_kind)kind};
		if (kind >= TRACE_KINDS)
			record.own = own;
		enum record_state state = order.overrun ? RECORD_MALFORMED : RECORD_UNKNOWN;
		if (kind < TRACE_MOST_KINDS && kinds[kind].known)
			state = decode_fields(&kinds[kind],
					      kind < TRACE_KINDS ? (char *)&record : own);
		health->is_malformed = state == RECORD_MALFORMED;
		health->unknown_records +=
			state == RECORD_UNKNOWN ||
			(state == RECORD_KNOWN && kinds[kind].has_unknown_column);
		if (state == RECORD_KNOWN)
			TRY(visit(context, &record));
	}
	return NULL;
}
