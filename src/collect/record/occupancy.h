// Estimates from samples how many threads could run, where no switches are recorded.
//
// A sample says that a thread ran for its weight. What is only known as a sum, the unsampled time
// and the time on run queues, fills the emptiest moments first.
#pragma once

#include "collect/record/sample_queue.h"
#include "collect/record/schedule.h"

struct occupancy_window {
	int64_t end_ns; // it begins where the schedule has counted to
	int64_t interval_ns;
	int64_t unplaced_ns; // of threads that ran or were ready, at moments that are not known
	uint32_t most_threads;
};

// Adds the window to the schedule, and gives its entries in the queue their concurrency.
void occupancy_estimate(struct schedule *schedule, struct sample_queue *queue,
			struct occupancy_window window);
