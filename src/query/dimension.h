// The keys of -group-by and -filter. One entry in the table makes a key work in every report.
#pragma once

#include "query/attribute.h"

enum dimension_id {
	DIMENSION_FUNCTION,
	DIMENSION_MODULE,
	DIMENSION_SOURCE_FILE,
	DIMENSION_SOURCE_LINE,
	DIMENSION_ADDRESS,
	DIMENSION_BLOCK,
	DIMENSION_PROCESS,
	DIMENSION_PID,
	DIMENSION_THREAD,
	DIMENSION_TID,
	DIMENSION_CPU,
	DIMENSION_MARK,
	DIMENSION_TASK,
	DIMENSION_FRAME,
	DIMENSION_FRAME_DOMAIN,
	DIMENSION_REGION,
	DIMENSION_RANK,
	DIMENSION_HOST,
	NAMED_DIMENSIONS,
	DIMENSION_KIND = NAMED_DIMENSIONS, // for the summary alone
	DIMENSIONS,
	// Those of labels follow: a result's own, and as many that it lacks.
	MOST_DIMENSIONS = DIMENSIONS + 2 * MOST_LABELS
};

struct dimension {
	enum dimension_id id;
	const char *name;
	enum attribute_id attribute;
	// The sample columns that decide it; none for a dimension of code, which the stack decides.
	unsigned columns;
	// Tells apart points whose attribute reads the same, as do two static functions of one
	// name.
	uint64_t (*owner)(const struct profile *profile, const struct point *point);
	unsigned details;	   // ATTRIBUTE_BITs of the columns that describe its rows
	unsigned aliases;	   // ATTRIBUTE_BITs of other ways to name a value in a filter
	const struct label *label; // or NULL
};

extern const struct dimension dimensions[DIMENSIONS];

static inline bool dimension_is_code(const struct dimension *dimension)
{
	return !dimension->columns;
}

struct dimension dimension_of_label(const struct label *label, enum dimension_id id);

// What a row is called; a placeholder where the value is unknown. It lasts as long as the view.
const char *dimension_label(const struct dimension *dimension, struct view *view,
			    const struct point *point);

struct grouping {
	const struct dimension *by[MOST_DIMENSIONS];
	size_t count;
};

// Adding a dimension again changes nothing.
void grouping_add(struct grouping *grouping, const struct dimension *dimension);
// Adds the function, unless it has a dimension of code.
void grouping_need_code(struct grouping *grouping);
bool grouping_has(const struct grouping *grouping, enum dimension_id id);
// Its dimensions of code, or all the others.
struct grouping grouping_part(const struct grouping *grouping, bool of_code);
// The labels of its dimensions, joined.
const char *grouping_label(const struct grouping *grouping, struct view *view,
			   const struct point *point);
// Gives equal numbers, from 0 up, to points that belong in one row. With `by_name` those are the
// points with one label, even in different profiles.
uint32_t grouping_number(const struct grouping *grouping, bool by_name, struct view *view,
			 const struct point *point, struct intern_pool *numbers);
