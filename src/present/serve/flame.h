// The call tree as the boxes of a flame graph: only those wide enough to be seen.
#pragma once

#include "present/report/report.h"
#include "present/serve/row_id.h"

struct flame_wishes {
	const char *metric; // NULL for the lead's sum
	const char *search; // or NULL
	row_id zoom;	    // the box that takes the whole width; 0 for none
	double width;	    // a box is left out below one part in this many
};

static inline bool flame_can_draw(const struct metric *metric)
{
	return metric->terms.added && !metric->cure;
}

// Takes the query of the options. Adds the boxes, their names and the warnings to `out`.
struct error *flame_make(struct report_options options, const struct report_input *input,
			 const struct flame_wishes *wishes, json_t *out);
