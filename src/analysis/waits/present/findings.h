// What the files that look for findings share.
#pragma once

#include "analysis/waits/streams.h"
#include "present/report/advice.h"
#include "present/report/summary.h"

// Less than this share of the elapsed time is not worth a sentence.
enum { LEAST_LOSS_PERCENT = 2 };

struct finding {
	const char *name, *sentence;
	uint64_t loss_ns; // the greatest comes first
};

struct finder {
	struct report *report;
	struct view *view;
	uint64_t active_ns; // within the time filter
	VEC(struct finding) findings;
};

// Not if the result has none, or if the report adds up something else than CPU time.
static inline bool shows_waits(const struct catalog *catalog)
{
	const struct metric *metric = catalog_metric(catalog, wait_stream.sum);
	return leads_with_cpu_time(catalog) && metric && !metric->cure;
}

static inline bool is_notable(const struct finder *finder, uint64_t ns, unsigned least_percent)
{
	return ns && percent_of(ns, finder->active_ns) >= least_percent;
}

void add_finding(struct finder *finder, const char *name, uint64_t loss_ns, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

// The summary's section.
struct error *add_findings(struct report *report);
// The lock, and the other wait, that held the program up most.
struct error *find_waits(struct finder *finder);
