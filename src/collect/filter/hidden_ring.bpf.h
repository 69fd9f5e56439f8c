// Reads the hidden rings. The kernel never waits for their reader, and writes over old records.
#pragma once

#include "collect/filter/targets.bpf.h"

#include <linux/perf_event.h>
#include <stddef.h>

// Positions count all the bytes that a ring has ever had.
struct hidden_ring {
	__u64 buffer; // a `struct perf_buffer *`, or 0
	__u64 data_bytes;
	__u64 sifted_to;  // only Kelvin's runs of the sieve move this,
	__u64 skipped_to; // and only forks on the ring's own CPU this
};

// By CPU.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); // Kelvin raises it
	__type(key, __u32);
	__type(value, struct hidden_ring);
} hidden_rings SEC(".maps");

// What perf_attr_of() puts at the end of each record.
struct stamp {
	__u32 pid, tid;
	__u64 time_ns, event_id;
};

struct cursor {
	struct filter_state *state;
	__u64 buffer, data_bytes;
	__u64 at, end;
};

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word = 0;
	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

// BPF's one barrier is an atomic operation that returns a value.
static __always_inline void order_reads(void)
{
	__u64 word = 0;
	asm volatile("" : : "r"(&word) : "memory");
	__sync_lock_test_and_set(&word, 0);
}

static __always_inline struct perf_buffer *buffer_of_descriptor(__u64 fd)
{
	struct task_struct *kelvin = current_task();
	__u64 files = (__u64)BPF_CORE_READ(kelvin, files, fdt, fd);
	struct file *file = (void *)word_at(files + fd * sizeof(void *));
	struct perf_event *event = BPF_CORE_READ(file, private_data);
	return BPF_CORE_READ(event, rb);
}

// Over the whole records that have been neither sifted nor skipped.
static __always_inline void cursor_open(struct cursor *cursor, const struct hidden_ring *ring)
{
	__u64 sifted_to = ring->sifted_to, skipped_to = ring->skipped_to;
	cursor->buffer = ring->buffer;
	cursor->data_bytes = ring->data_bytes;
	cursor->at = cursor->end = sifted_to > skipped_to ? sifted_to : skipped_to;
	struct perf_buffer *buffer = (void *)cursor->buffer;
	if (buffer)
		cursor->end = word_at((__u64)BPF_CORE_READ(buffer, user_page) +
				      offsetof(struct perf_event_mmap_page, data_head));
	order_reads();
}

static __always_inline __u64 cursor_address(const struct cursor *cursor, __u64 position)
{
	__u64 offset = position & (cursor->data_bytes - 1), shift = cursor->state->page_shift;
	__u64 pages = cursor->buffer + bpf_core_field_offset(struct perf_buffer, data_pages);
	return word_at(pages + (offset >> shift) * sizeof(void *)) +
	       (offset & ((1ULL << shift) - 1));
}

// Whether what has been read of the record was still its own.
static __always_inline bool cursor_is_intact(const struct cursor *cursor)
{
	order_reads();
	__u64 head = word_at(cursor->buffer + bpf_core_field_offset(struct perf_buffer, head));
	return head - cursor->at <= cursor->data_bytes;
}

// The size of the record, or 0 if it has been overwritten.
static __always_inline __u64 cursor_judge(const struct cursor *cursor, bool *is_targets)
{
	union {
		__u64 word;
		struct perf_event_header header;
	} first = {word_at(cursor_address(cursor, cursor->at))};
	__u64 stamp = cursor->at + first.header.size - sizeof(struct stamp);
	__u32 number = word_at(cursor_address(cursor, stamp + offsetof(struct stamp, pid)));
	__u64 time_ns = word_at(cursor_address(cursor, stamp + offsetof(struct stamp, time_ns)));
	*is_targets = was_target(number, time_ns, first.header.type == PERF_RECORD_EXIT);
	return cursor_is_intact(cursor) ? first.header.size : 0;
}

// Goes on from `done` to the end of the record or the page, and returns how far that is. The
// verifier cannot tell that a piece ends within the record, so `copy` has room for two records.
static __always_inline __u64 copy_piece(const struct cursor *cursor, __u8 *copy, __u64 done,
					__u64 bytes)
{
	if (done >= bytes)
		return done;
	__u64 position = cursor->at + done, address = cursor_address(cursor, position);
	__u64 page_bytes = 1ULL << cursor->state->page_shift;
	__u64 piece = page_bytes - (position & (page_bytes - 1));
	piece = piece < bytes - done ? piece : bytes - done;
	barrier_var(piece);
	barrier_var(done);
	if (piece > MOST_RECORD_BYTES || done > MOST_RECORD_BYTES)
		return done;
	bpf_probe_read_kernel(copy + done, piece, (void *)address);
	return done + piece;
}

// A record lies in three pages at most. Older verifiers refuse this as a loop.
static __always_inline bool cursor_copy(const struct cursor *cursor, __u8 *copy, __u64 bytes)
{
	__u64 done = copy_piece(cursor, copy, 0, bytes);
	done = copy_piece(cursor, copy, done, bytes);
	done = copy_piece(cursor, copy, done, bytes);
	return done == bytes && bytes <= MOST_RECORD_BYTES && cursor_is_intact(cursor);
}
