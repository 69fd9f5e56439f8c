// Reads the parents' accounts of their children for the ledger's reaping.
#pragma once

#include "collect/record/tasks.h"

// Zero is ready.
struct parents {
	struct children_reading reading; // that waits to be booked
	int64_t read_ns;
};

// Takes the accounts as they are for a new start.
void parents_resume(struct parents *parents, struct tasks *tasks);
// Call after each settling of the ledger.
void parents_settle(struct parents *parents, struct tasks *tasks, int64_t now_ns,
		    enum settling settling);
