// Reads the samples of one table or several, one at a time, in the order of their times. Of equal
// times, the earlier table's come first. It holds a decoded chunk of each table.
#pragma once

#include "store/result/profile.h"

// Zero, with the profile set, is ready for its tables.
struct sample_reader {
	const struct profile *profile;
	VEC(struct sample_cursor *) heap; // the earliest first
	struct error *failure;
};

// Frees a failure that was not taken.
void sample_reader_deinit(struct sample_reader *reader);

// Before the first reading. `stream` is added to that of each sample, which is 0 in a stream's
// own table. The table must stay as it is.
void sample_reader_add(struct sample_reader *reader, const struct sample_table *table,
		       uint32_t stream);
// The same for a table that is to be written anew: the reader takes it over, and leaves it empty.
void sample_reader_take(struct sample_reader *reader, struct sample_table *table);
// False after the last one, or at a damaged chunk: take `failure` then.
bool sample_reader_next(struct sample_reader *reader, struct sample *sample);

// Moves each of the mixed samples to its own stream. It costs nothing if all are CPU time.
struct error *profile_deal_samples(struct profile *profile);
