// What a result measures. CPU time, waits, events and bytes are all streams of samples: a time, a
// thread, a stack, a weight and some labels. A result declares its streams and labels, and
// everything that reads it works from these declarations. Their numbers are on users' disks.
#pragma once

#include "store/result/samples.h"

// Every profile has this stream, with or without samples.
enum { STREAM_OF_CPU_TIME = 0 };

enum { MOST_STREAMS = 2048, MOST_LABELS = 8 };
// Of the companions of one stream, together. Queries add them up side by side.
enum { MOST_COMPANION_MEASURES = 5 };

enum unit { UNIT_NANOSECONDS = 0, UNIT_OCCURRENCES = 1, UNIT_BYTES = 2, UNITS };

// Where a sample lies in time. A time filter cuts the last two kinds to the part within it.
enum timing {
	TIMING_INSTANT = 0,
	TIMING_ENDS = 1,   // its weight is a time that ends at its own
	TIMING_BEGINS = 2, // its weight is a time that begins at its own
	TIMING_SHARED = 3, // the same, but summed over as many threads as its concurrency says
	TIMINGS
};

// No sample of those two kinds lasts longer, so a time filter need look back no further.
#define LONGEST_SAMPLE_NS UINT64_C(2000000000)

enum stream_flag {
	// The result was collected for it, so reports prefer it to CPU time.
	STREAM_IS_PURPOSE = 1,
	// Of a companion: it ranks stacks together with its lead, and is compared and exported.
	STREAM_IS_MAJOR = 2,
	// Its samples have only placeholders for stacks, so it says little in a call tree.
	STREAM_LACKS_STACKS = 4,
};

// A report adds up one stream, its lead, and shows the lead's companions in further columns: waits
// beside CPU time, or freed bytes beside allocated ones. -event chooses among the leads.
struct stream {
	const char *name;   // "wait"; in -event, exports and the timeline
	const char *beside; // the name of its lead, which comes before it; "" for a lead
	// Its measures, by the names of their columns.
	const char *sum;   // of the weights: "Wait Time"
	const char *brief; // the same where room is short
	const char *count; // of the samples, continued ones aside: "Wait Count"; "" for none
	const char *label; // the key of the label that names its samples on a timeline, or ""
	uint32_t unit, timing, flags;
	uint64_t period; // the usual weight of a sample; 0 if there is none
	struct sample_table samples;
};

// A key of -group-by and -filter whose values are things in the program: locks, files, variables.
struct label {
	const char *key;	 // "sync-object"
	const char *header;	 // "Sync Object"
	const char *type_header; // "Sync Object Type"; "" if its values have no types
	const char *none;	 // what a sample without a value is called
	// The columns, between commas, whose sum ranks its values; "" for the lead's sum.
	const char *ranked_by;
};

// A value goes by its name, or else by its type and where it was made, or else by its type and
// address. Values of one name and type are one row of a report. The one at index 0 stands for none.
struct label_value {
	uint32_t label;
	const char *name;      // its symbol, path or given name
	const char *type_name; // "Mutex"
	uint32_t type;	       // the analysis's own number for that
	uint32_t frame;	       // where it was made, or 0
	uint64_t address;      // in its process
};

static inline bool stream_is_lead(const struct stream *stream)
{
	return !*stream->beside;
}

static inline bool stream_lasts(const struct stream *stream)
{
	return stream->timing == TIMING_BEGINS || stream->timing == TIMING_SHARED;
}
