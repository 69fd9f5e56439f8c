// What perf adds to the kernel's records, as in tools/perf/Documentation/perf.data-file-format.txt
// of Linux.
#pragma once

#include "collect/perf/perf_decode.h"

enum tool_record {
	FIRST_TOOL_RECORD = 64,
	RECORD_ATTRIBUTES = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_END_OF_ROUND = 68,
	RECORD_AUX_TRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED_PADDED = 83,
};

enum feature {
	FEATURE_BUILD_IDS = 2,
	FEATURE_HOST = 3,
	FEATURE_RELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_MACHINE = 6,
	FEATURE_CPU_COUNT = 7,
	FEATURE_CPU_NAME = 8,
	FEATURE_COMMAND_LINE = 11,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_FOLDER = 24,
	FEATURE_CLOCK = 29,
	FEATURES = 256,
};

enum { MISC_BUILD_ID_HAS_SIZE = 1 << 15, MISC_LOST_TO_FILTER = 1 << 15 };

#define KERNEL_NAME "[kernel.kallsyms]"

struct timed_record {
	uint64_t time_ns; // 0 if it has none
	struct perf_record record;
};

static inline struct bytes recorded_id_bytes(const struct recorded_id *id)
{
	return (struct bytes){id->bytes, id->size};
}

// It fails the reader if the record is not whole.
static inline struct perf_record read_perf_record(struct reader *in)
{
	struct perf_record record = {.type = reader_le32(in)};
	record.misc = reader_le16(in);
	record.body.size = reader_le16(in) - sizeof(struct perf_event_header);
	record.body.data = reader_take(in, record.body.size);
	return record;
}

// Of the record that starts with this header.
static inline size_t perf_record_size(const uint8_t *header)
{
	struct perf_event_header fields;
	memcpy(&fields, header, sizeof(fields));
	return fields.size;
}

// A length, and that many bytes that hold a terminated string.
static inline const char *read_counted_string(struct reader *in)
{
	struct reader text = reader_slice(in, reader_le32(in));
	return reader_string(&text);
}
