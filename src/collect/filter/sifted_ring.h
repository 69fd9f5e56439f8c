// The writer's side of a ring in Kelvin's own memory, which is read like one of the kernel's.
#pragma once

#include "collect/perf/perf_ring.h"

struct sifted_ring {
	struct perf_event_mmap_page *page; // belongs to the reader
};

// Leaves the reader's descriptor as it is. Returns 0 or an errno value.
int sifted_ring_map(struct sifted_ring *ring, struct perf_ring *reader, size_t data_bytes);

// A record that does not fit is told of as a loss.
void sifted_ring_write(struct sifted_ring *ring, const void *record, size_t bytes);
void sifted_ring_write_loss(struct sifted_ring *ring);
