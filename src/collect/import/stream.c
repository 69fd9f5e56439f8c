#include "collect/import/stream.h"

#define CUT "it is cut short"

void record_stream_deinit(struct record_stream *stream)
{
	input_deinit(&stream->input);
	unpacker_deinit(&stream->unpacker);
}

static bool stop(struct record_stream *stream, const char *fault)
{
	stream->fault = stream->input.errnum ? strerror(stream->input.errnum) : fault;
	return false;
}

static bool next_stored(struct record_stream *stream, struct perf_record *record)
{
	struct input *input = &stream->input;
	if (!input_skip(input, stream->pending_bytes))
		return stop(stream, CUT);
	if (input->offset >= stream->end || !input_peek(input, 1))
		return stop(stream, unpacker_is_amid_record(&stream->unpacker) ? CUT : NULL);
	const uint8_t *bytes = input_peek(input, sizeof(struct perf_event_header));
	if (!bytes)
		return stop(stream, CUT);
	size_t size = perf_record_size(bytes);
	if (size < sizeof(struct perf_event_header) || size > stream->end - input->offset)
		return stop(stream, "a record is damaged");
	bytes = input_peek(input, size);
	if (!bytes)
		return stop(stream, CUT);
	struct reader in = reader_of(bytes, size);
	*record = read_perf_record(&in);
	stream->pending_bytes = size;
	return true;
}

// For those that hold other records, or are followed by bytes that their size does not count.
static void open_carrier(struct record_stream *stream, const struct perf_record *record)
{
	struct reader in = record_reader(record);
	if (record->type == RECORD_COMPRESSED_PADDED)
		in = reader_slice(&in, reader_le64(&in));
	if (record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED_PADDED)
		unpacker_feed(&stream->unpacker, (struct bytes){in.next, in.left});
	else if (record->type == RECORD_TRACING_DATA)
		stream->pending_bytes += reader_le32(&in);
	else if (record->type == RECORD_AUX_TRACE)
		stream->pending_bytes += reader_le64(&in) & INT64_MAX;
}

bool record_stream_next(struct record_stream *stream, struct perf_record *record)
{
	if (unpacker_next(&stream->unpacker, record))
		return true;
	if (stream->unpacker.fault)
		return stop(stream, stream->unpacker.fault);
	if (!next_stored(stream, record))
		return false;
	open_carrier(stream, record);
	return true;
}
