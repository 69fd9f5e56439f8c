// Records to a block's payload and back. Each field of each kind is a column of its own, which
// compresses far better than rows; a column that a block lacks reads as zero or empty.
#pragma once

#include "base/buffer.h"
#include "store/trace/reader.h"

// A record of record.h with texts and bytes of its own.
struct trace_record trace_record_copy(const struct trace_record *record);
void trace_record_free_parts(struct trace_record *copy);

// Zero is an empty encoder.
struct trace_encoder {
	struct buffer order; // the kind of each record
	struct buffer columns[TRACE_MOST_KINDS][TRACE_MOST_COLUMNS];
	uint64_t previous[TRACE_MOST_KINDS][TRACE_MOST_COLUMNS];
	size_t bytes;
};

void trace_encoder_deinit(struct trace_encoder *encoder);

// Text and bytes beyond TRACE_MOST_FIELD_BYTES are cut off.
void trace_encode(struct trace_encoder *encoder, const struct trace_record *record);
void trace_encode_own(struct trace_encoder *encoder, const struct trace_layout *layout,
		      const void *fields);
// Appends the payload to `out`, and starts a new one.
void trace_encoder_finish(struct trace_encoder *encoder, struct buffer *out);
// Likewise, but copies `payload`, and lets the encoder's records stand for those of one kind in it,
// one for one. The other kinds are not decoded, and so need not be known.
void trace_encoder_replace(struct trace_encoder *encoder, enum trace_kind replaced,
			   struct bytes payload, struct buffer *out);

struct payload_health {
	bool is_malformed;
	uint64_t unknown_records; // as in struct trace_health
};

// Visits a payload's records as trace_read() does, as far as it is well formed.
struct error *trace_decode(struct bytes payload, const struct trace_layout *const *layouts,
			   trace_visitor *visit, void *context, struct payload_health *health);
