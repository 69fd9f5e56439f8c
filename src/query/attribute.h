// What can be said about a point: the columns of a report that are not figures.
#pragma once

#include "query/value.h"
#include "query/view.h"

// In the order of reports' columns.
enum attribute_id {
	ATTRIBUTE_FUNCTION,
	ATTRIBUTE_CALL_COUNT,
	ATTRIBUTE_MODULE,
	ATTRIBUTE_FULL_NAME,
	ATTRIBUTE_SOURCE_FILE,
	ATTRIBUTE_DECLARING_FILE, // also "Source File", where the grouping has no lines to go by
	ATTRIBUTE_SOURCE_LINE,
	ATTRIBUTE_START_ADDRESS,
	ATTRIBUTE_VECTORIZATION,
	ATTRIBUTE_ADDRESS,
	ATTRIBUTE_BLOCK,
	ATTRIBUTE_SOURCE_PATH,
	ATTRIBUTE_MODULE_PATH,
	ATTRIBUTE_THREAD,
	ATTRIBUTE_TID,
	ATTRIBUTE_PROCESS,
	ATTRIBUTE_PID,
	ATTRIBUTE_RANK,
	ATTRIBUTE_HOST,
	ATTRIBUTE_CPU,
	ATTRIBUTE_MARK,
	ATTRIBUTE_TASK,
	ATTRIBUTE_TASK_DOMAIN,
	ATTRIBUTE_FRAME,
	ATTRIBUTE_FRAME_DOMAIN,
	ATTRIBUTE_REGION,
	// Of whichever label is meant.
	ATTRIBUTE_LABEL,
	ATTRIBUTE_LABEL_TYPE,
	ATTRIBUTE_NOT_COUNTED,
	ATTRIBUTE_KIND,
	ATTRIBUTES
};

#define ATTRIBUTE_BIT(id) (1U << (id))

// `label` matters only to the attributes of labels.
const char *attribute_header(enum attribute_id id, const struct label *label);
struct value attribute_value(enum attribute_id id, const struct label *label, struct view *view,
			     const struct point *point);
// Whether it is worth its width in text.
bool attribute_is_brief(enum attribute_id id);

// The value as a name that needs no header, such as "solve.c:12" for a line. It lasts as long as
// the view; "" if the value is unknown.
const char *attribute_text(enum attribute_id id, const struct label *label, struct view *view,
			   const struct point *point);
