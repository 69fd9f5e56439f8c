// What perf adds to the kernel's records, as in tools/perf/Documentation/perf.data-file-format.txt
// of Linux, and the kernel's constants that older headers lack.
#pragma once

#include "base/reader.h"

#include <linux/perf_event.h>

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

enum {
	MISC_MAPPING_HAS_BUILD_ID = 1 << 14,
	MISC_BUILD_ID_HAS_SIZE = 1 << 15,
	MISC_LOST_TO_FILTER = 1 << 15,
	READ_FORMAT_LOST = 1 << 4,
	BRANCHES_HAVE_INDEX = 1 << 17,
	BRANCHES_HAVE_COUNTERS = 1 << 19,
	RECORDED_BUILD_ID_BYTES = 20,
};

#define KERNEL_NAME "[kernel.kallsyms]"

struct raw_record {
	uint32_t type;
	uint16_t misc;
	struct bytes body;
};

struct timed_record {
	uint64_t time_ns; // 0 if it has none
	struct raw_record record;
};

// Zero is none.
struct recorded_id {
	uint8_t size;
	uint8_t bytes[RECORDED_BUILD_ID_BYTES];
};

static inline struct bytes recorded_id_bytes(const struct recorded_id *id)
{
	return (struct bytes){id->bytes, id->size};
}

static inline struct reader record_reader(const struct raw_record *record)
{
	return reader_of(record->body.data, record->body.size);
}

static inline unsigned record_mode(const struct raw_record *record)
{
	return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

// It fails the reader if the record is not whole.
static inline struct raw_record read_raw_record(struct reader *in)
{
	struct raw_record record = {.type = reader_le32(in)};
	record.misc = reader_le16(in);
	record.body.size = reader_le16(in) - sizeof(struct perf_event_header);
	record.body.data = reader_take(in, record.body.size);
	return record;
}

// Of the record that starts with this header.
static inline size_t raw_record_size(const uint8_t *header)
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

static inline struct reader read_array(struct reader *in, uint64_t count, size_t each)
{
	return reader_slice(in, count > in->left ? UINT64_MAX : count * each);
}
