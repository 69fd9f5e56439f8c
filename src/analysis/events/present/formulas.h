// What is computed from the counts of events, as data. docs/metrics.md names the sources.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Gives "$name" a meaning. The first row that fits the CPU, and whose events are all there, counts.
// A text has numbers, names of events, "$names", + - * / and brackets, with the usual precedence.
struct formula {
	const char *name, *text;
	const char *models; // INFO_CPU_MODELs, each between spaces; NULL for every CPU
};

extern const struct formula formulas[];
extern const size_t formula_count;

// The one name that needs no formula.
#define CPU_SECONDS "cpu_seconds"

enum formula_unit {
	GIVES_COUNT,
	GIVES_RATIO,
	GIVES_PERCENT,
	GIVES_SLOTS, // a percentage of the pipeline's slots
	GIVES_PER_SECOND,
};

struct event_metric {
	const char *name;
	const char *brief; // its header in text; NULL if only the summary has it
	enum formula_unit unit;
	const char *text;
	const char *base; // what it is a rate of, so that the product tells where it matters most
	double threshold; // above which it is high; 0 for none
	const char *advice;
	const char *next_options; // those of the collection that shows where it is high
};

extern const struct event_metric event_metrics[];
extern const size_t event_metric_count;

// Whether the model's slots are only those of a hybrid CPU's performance cores.
bool model_is_hybrid(const char *model);
