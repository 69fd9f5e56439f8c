// Options that an action takes, but that have no effect with its type or with the other options.
#pragma once

#include "cli/common/arguments.h"
#include "present/report/report.h"

// Says of each why, so that none is dropped in silence.
void warn_of_overruled_options(const struct arguments *arguments);

// Whether some value of the knob or option changes that analysis or report.
bool knob_tunes_analysis(enum option_id knob, const struct collect_type *analysis);
bool option_tunes_report(enum option_id option, const struct report_type *report);
