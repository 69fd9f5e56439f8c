// Stands in for switch records: reads the kernel's accounts of threads as often as stays cheap, and
// has the concurrency estimated.
#pragma once

#include "collect/record/tasks.h"

// Zero is ready.
struct census {
	int64_t taken_ns, cost_ns, booked_at_taking_ns;
	int64_t upheaval_ns; // when the number of threads last doubled or halved
	size_t threads_at_upheaval;
	double ready_threads; // on run queues, on average between the last two takings
	int64_t corrections_at_estimate_ns;
};

// From now on no switches are recorded.
void census_begin(struct census *census, struct tasks *tasks, int64_t now_ns);
// Takes the accounts as they are for a new start.
void census_resume(struct census *census, struct tasks *tasks, int64_t now_ns);

// Call these around each settling of the ledger.
void census_take(struct census *census, struct tasks *tasks, int64_t now_ns,
		 enum settling settling);
void census_conclude(struct census *census, struct tasks *tasks, int64_t now_ns,
		     enum settling settling);
