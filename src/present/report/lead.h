// Which stream a report adds up: CPU time, or another in its place.
#pragma once

#include "present/report/report.h"

// What -event calls it.
const char *lead_name(const struct profile *profile, const struct stream *lead);
// Whether -event offers it.
bool is_choosable(const struct profile *profile, const struct stream *stream);
// What the result was collected for; usually CPU time.
const struct stream *purpose_of(const struct profile *profile);

// By -event, or else by the columns that are asked for, or else by the result's purpose. The
// options of an export have no type.
struct error *choose_lead(const struct report_options *options, const struct report_input *input,
			  const struct stream **lead);
