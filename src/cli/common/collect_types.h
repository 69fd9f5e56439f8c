// The types that -collect takes.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

// What is collected. Several types may run the same.
enum analysis_kind {
	ANALYSIS_HOTSPOTS,
	ANALYSIS_THREADING,
	ANALYSIS_EXPLORATION,
	ANALYSIS_SNAPSHOT,
	ANALYSIS_NAMED_EVENTS,
};

struct analysis_type {
	const char *name;
	const char *suffix; // of the result's default name
	enum analysis_kind kind;
	const char *help;
	bool wants_counters; // cycles and instructions beside the timer, where there are any
};

extern const struct analysis_type analysis_types[];
extern const size_t analysis_type_count;

// Its first name, by which sessions and results know it.
const char *analysis_kind_name(enum analysis_kind kind);

static inline bool analysis_is_of_events(const struct analysis_type *type)
{
	return type->kind != ANALYSIS_HOTSPOTS && type->kind != ANALYSIS_THREADING;
}

// Finds a type by its name or suffix.
struct error *analysis_type_find(const char *name, const struct analysis_type **type);
