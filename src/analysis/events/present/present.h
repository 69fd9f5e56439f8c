// What the files of the reports on events share.
#pragma once

#include "analysis/events/present/event_sums.h"
#include "present/report/summary.h"

extern const struct report_type hw_events_report;

// The summary's metrics, with advice on those that are high.
void add_event_metrics(struct report *report, struct event_sums *sums);
