// The fields of the kernel's perf records, whether they come from a live ring or from perf.data.
// Nothing is copied and nothing is trusted: a decoder returns false if the record is too short.
#pragma once

#include "base/reader.h"
#include "binary/unwind/walk.h"

#include <linux/perf_event.h>

// The kernel's constants that older headers lack.
enum {
	MISC_MAPPING_HAS_BUILD_ID = 1 << 14,
	READ_FORMAT_LOST = 1 << 4,
	BRANCHES_HAVE_INDEX = 1 << 17,
	BRANCHES_HAVE_COUNTERS = 1 << 19,
	RECORDED_BUILD_ID_BYTES = 20,
};

#define UNKNOWN_NUMBER UINT32_MAX

struct perf_record {
	uint32_t type;
	uint16_t misc;
	struct bytes body;
};

static inline struct reader record_reader(const struct perf_record *record)
{
	return reader_of(record->body.data, record->body.size);
}

// PERF_RECORD_MISC_USER and so on.
static inline unsigned record_mode(const struct perf_record *record)
{
	return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

// A forged count must not wrap around when it is multiplied.
static inline struct reader read_array(struct reader *in, uint64_t count, size_t each)
{
	return reader_slice(in, count > in->left ? UINT64_MAX : count * each);
}

// Who, where and when. It leads a sample, and ends every other record.
struct perf_stamp {
	uint32_t pid, tid, cpu; // or UNKNOWN_NUMBER
	uint64_t time_ns;	// 0 if the record has none
	uint64_t event_id;	// likewise; an inherited event has that of the one that was opened
};

struct perf_stamp perf_decode_stamp(const struct perf_event_attr *attributes,
				    const struct perf_record *record);

struct perf_sample {
	const struct perf_event_attr *attributes;
	unsigned mode; // as record_mode()
	struct perf_stamp stamp;
	uint64_t ip, period;
	// Each is empty if the sample has none. The functions below take them apart.
	struct reader counters, chain, branches, registers;
	struct bytes stack;
	bool is_32_bit;
};

bool perf_decode_sample(const struct perf_event_attr *attributes, const struct perf_record *record,
			struct perf_sample *sample);
// Takes the next counter that was read with the sample.
bool perf_sample_next_counter(struct perf_sample *sample, uint64_t *id, uint64_t *value);
// The addresses of the call chain after a marker, such as PERF_CONTEXT_USER, up to the next.
struct reader perf_sample_chain(const struct perf_sample *sample, uint64_t marker);
// Adds the program's registers to `regs`.
void perf_sample_registers(const struct perf_sample *sample, const struct unwind_arch *arch,
			   struct unwind_regs *regs);
// The `sample_regs_user` that brings all that unwinding may need.
uint64_t perf_unwinding_registers(const struct unwind_arch *arch);

// Whether the event counts nanoseconds of CPU time.
bool perf_event_is_clock(const struct perf_event_attr *attributes);

// As the kernel saw a file that was mapped; zero if the record does not say.
struct inode_identity {
	uint64_t device, inode, generation;
};

// A build-id. Zero is none.
struct recorded_id {
	uint8_t size;
	uint8_t bytes[RECORDED_BUILD_ID_BYTES];
};

struct perf_mapping {
	uint32_t pid, tid;
	uint64_t start, end, offset;
	struct inode_identity inode;
	struct recorded_id id; // in place of the inode, with 'perf record --buildid-mmap'
	const char *path;
};

// For PERF_RECORD_MMAP and MMAP2. Also false for a mapping that holds no code.
bool perf_decode_mapping(const struct perf_record *record, struct perf_mapping *mapping);

// A thread's new name, its birth or its end.
struct perf_task {
	uint32_t pid, tid;
	const char *name;
	uint32_t parent_pid, parent_tid;
	uint64_t time_ns; // of a birth or an end; 0 in those that perf makes up
};

// For PERF_RECORD_COMM, FORK and EXIT.
bool perf_decode_task(const struct perf_record *record, struct perf_task *task);
// For PERF_RECORD_LOST and LOST_SAMPLES: how many.
uint64_t perf_decode_loss(const struct perf_record *record);
