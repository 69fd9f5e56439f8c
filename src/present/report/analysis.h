// What reports know of an analysis. A stream or a label that a result declares needs nothing here:
// every report, grouping, filter, export and view works on it. This is for what goes beyond sums.
#pragma once

#include "present/report/report.h"

// Where an analysis can add to the summary, in order.
enum summary_place {
	SUMMARY_TIMES,	   // items under Elapsed Time
	SUMMARY_FINDINGS,  // sections at the top
	SUMMARY_RANKS,	   // items under Ranks, for a job
	SUMMARY_TOP_LISTS, // sections after Top Hotspots
	SUMMARY_SPANS,
	SUMMARY_HISTOGRAMS,
	// Items under Data Quality.
	SUMMARY_MISHAPS,
	SUMMARY_COVERAGE,
	SUMMARY_PLACES
};

// Any of it may be missing.
struct analysis_presentation {
	struct declarations declarations;
	const struct report_type *const *reports; // up to a NULL
	// Called for every result, so each adds nothing if the result has nothing for it.
	struct error *(*summary[SUMMARY_PLACES])(struct report *report);
	// The summary's item for sentences on what was not visible, and their key in the info.
	const char *limits_name, *limits_key;
	// Adds columns to a report that has a row for each function, or with `in_stacks` for each
	// frame of a stack.
	void (*add_function_columns)(struct table *table, bool in_stacks);
	// Warns if an answer without filters rests on too little.
	void (*advise)(const struct report_options *options, const struct report_input *input,
		       const struct answer *answer);
};

// Up to a NULL.
extern const struct analysis_presentation *const analysis_presentations[];

// `analysis` is declared as a pointer to each in turn.
#define for_each_presentation(analysis)                                                            \
	for (const struct analysis_presentation *const *next_ = analysis_presentations,            \
						       *(analysis);                                \
	     ((analysis) = *next_); next_++)
