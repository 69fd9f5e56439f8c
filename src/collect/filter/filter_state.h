// The memory that the hooks and Kelvin share. It is the one entry of a map, and not the hooks'
// global data, for which bpftool's code fits only the libbpf of its own release.
#pragma once

#include <linux/types.h>

enum {
	MOST_RECORD_BYTES = 4096 + 256, // a mapping with the longest path
	BATCH_BYTES = 32 << 10,
};

// In a batch, this comes before each record.
struct sifted {
	__u32 cpu;
	__u32 record_bytes; // 0 where records were overwritten before they were sifted
};

struct filter_state {
	// Kelvin sets these before it attaches a hook.
	__u32 follows_children;
	__u32 page_shift;
	// The hooks set these.
	__u32 own_level; // of Kelvin's PID namespace; 0 for the machine's
	__u64 own_namespace;
	__u64 missed_children;
	// A run of the sieve goes on at this CPU, and ends after the last or with a full batch.
	__u32 next_cpu;
	__u32 batch_bytes;
	__u8 batch[BATCH_BYTES + sizeof(struct sifted) + MOST_RECORD_BYTES];
};
