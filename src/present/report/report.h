// Turns one result, or two, into a report. Prepare it, and then write it.
#pragma once

#include "base/listener.h"
#include "present/format/table.h"
#include "query/span_sums.h"

enum { MOST_COMPARED = 2 };
// The cure where only one of them declares something.
#define SAME_OPTIONS "the same options for both results"

struct report_input {
	const struct profile *profile;
	const char *path; // of the result, as the user would type it
	uint64_t bytes;	  // its size on disk
	// Of its CPU time, from a caller that makes many requests; or NULL.
	const struct catalog *catalog;
	struct code_finder code_finder;
};

struct report_options {
	const struct report_type *type;
	const struct catalog *catalogs[MOST_COMPARED]; // one for each input
	struct query query;			       // its grouping, filters and modes
	struct table_style style;
	size_t input_count;
	size_t limit;	      // 0 for none
	bool is_on_terminal;  // without a limit, text then stops at about a screenful
	const char *function; // of -source-object, or NULL
	const char *event;    // of -event, or NULL
	const char *const *source_dirs;
	size_t source_dir_count;
	struct frame_thresholds thresholds; // each 0 for that of the result
	bool hide_advice; // warnings that the figures are incomplete are still given
	const struct listener *listener;
};

// Zero is empty.
struct report {
	const struct report_options *options;
	const struct report_type *type; // which may be a variant of that of the options
	const struct catalog *catalog;	// of the first input
	struct query query;
	struct table table;
	size_t limit; // SIZE_MAX for none

	FILE *out;
	const struct report_input *inputs;
	struct answer answers[MOST_COMPARED];
};

// What its rows are, for a viewer that lays them out itself.
enum report_shape {
	SHAPE_LIST,
	SHAPE_PLACES, // in the code, each of which has callers
	SHAPE_CALL_TREE,
	SHAPE_CALL_GRAPH,
	SHAPE_STACKS,
};

// The command line and the viewer know a report only by this.
struct report_type {
	const char *name, *help;
	size_t terminal_limit;
	// Adds the columns, and completes the query.
	struct error *(*prepare)(struct report *report);
	// Writes the answers, one for each input.
	struct error *(*write)(struct report *report);

	// What stands in for it with two results, with -source-object, and with -source-object by
	// address or block. Where there is none, that is refused.
	const struct report_type *comparison_variant, *source_variant, *assembly_variant;
	// Whether the viewer offers it for this result; NULL for the views that it always has.
	bool (*is_offered)(const struct report_type *type, const struct profile *profile);
	enum report_shape shape;
	const struct span_layout *spans; // if it is a report of spans, which shows no code
	bool is_of_time;	// it adds up CPU time even in a result that is about events
	bool has_every_event;	// as columns: it takes no -event, and can show samples
	bool has_fixed_columns; // it takes no -column, sort keys or -show-as
	bool has_fixed_layout;	// in text: it takes no -report-width or -show-as
	bool has_page;		// for -format html
	bool judges_frames;	// by the thresholds of slow and fast
};

extern const struct report_type summary_report, hotspots_report, top_down_report, callstacks_report,
	gprof_report;
// The variants of hotspots.
extern const struct report_type comparison_report, source_report, assembly_report;
// Those that users name, the analyses' too; NULL past the last.
const struct report_type *report_type_at(size_t index);

// Refuses a report that is unknown, or that Kelvin lacks.
struct error *report_type_find(const char *name, const struct report_type **type);

// Checks the options and lays out the columns; without results, if `inputs` is NULL. The options
// must outlast the report, which needs deinit even after an error.
struct error *report_prepare(struct report *report, const struct report_options *options,
			     const struct report_input *inputs);
void report_deinit(struct report *report);
// Also tells the listener what the reader should know.
struct error *report_write(struct report *report, FILE *out);

// Fails if anything that was written to the stream did not arrive.
struct error *report_flush(FILE *out);

// For the reports' own use.

// For a further figure of the samples of the first answer: it has only the filters and the modes.
static inline struct query query_beside(const struct report *report)
{
	return (struct query){.filters = report->query.filters,
			      .modes = report->query.modes,
			      .lacks_frames = true,
			      .earlier = report->answers};
}

// What a node is called in a stack, which in text says how deep a recursion goes.
const char *stack_label(struct report *report, uint32_t node);
struct row row_of_node(struct answer *answer, uint32_t node);
// Adds a row for each place in each context that has time of its own, or with `callers` any time.
void rows_of_places(struct answer *answer, bool callers, struct rows *rows);
// Sorts the rows and writes the first of them as the whole table.
void report_write_rows(struct report *report, struct rows *rows);
void report_write_sorted_rows(struct report *report, const struct rows *rows);
// In text, says how many of the `what` were left out.
void report_note_omitted(const struct report *report, size_t count, const char *what);
