// What the values of labels, and spans, are called. Names last as long as the view.
#pragma once

#include "query/view.h"

// Which of a sample's values is of this label, which may be another profile's; or 0.
uint32_t value_of_label(const struct profile *profile, const struct label *label,
			const uint32_t values[static LABELS_OF_SAMPLE]);
// Values that were made at one place share a name.
const char *label_value_name(struct view *view, const struct label *label, uint32_t index);
const char *region_name(struct view *view, uint32_t span_name);
const char *task_name(const struct profile *profile, uint32_t span_name);
// Of any type, as a filter names it.
const char *span_label(struct view *view, uint32_t span_name);
extern const char *const span_type_names[SPAN_TYPES];

// Whether the site is in a system library, or in a language's own that is compiled into programs.
bool site_is_library(const struct profile *profile, struct site site);
