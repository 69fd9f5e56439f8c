// Records to a block's payload and back. Each field of each kind is a column of its own, which
// compresses far better than rows; a column that a block lacks reads as zero or empty.
#pragma once

#include "base/buffer.h"
#include "store/trace/reader.h"

enum { TRACE_MOST_FIELDS = 12 };

// Zero is an empty encoder.
struct trace_encoder {
	struct buffer order; // the kind of each record
	struct buffer columns[TRACE_KINDS][TRACE_MOST_FIELDS];
	uint64_t previous[TRACE_KINDS][TRACE_MOST_FIELDS];
	size_t bytes;
};

void trace_encoder_deinit(struct trace_encoder *encoder);

// Text and bytes beyond TRACE_MOST_FIELD_BYTES are cut off.
void trace_encode(struct trace_encoder *encoder, const struct trace_record *record);
// Appends the payload to `out`, and starts a new one.
void trace_encoder_finish(struct trace_encoder *encoder, struct buffer *out);

// Visits a payload's records, as far as it is well formed; `*malformed` says if that was not all.
struct error *trace_decode(struct bytes payload, trace_visitor *visit, void *context,
			   bool *malformed);
