// Writes an answer in the format of another tool.
#pragma once

#include "query/query.h"

#include <stdio.h>

struct exporter {
	const char *name, *help;
	// Sets the grouping and shape that `write` needs, or refuses a grouping.
	struct error *(*prepare)(struct query *query);
	// The caller checks the stream for errors.
	struct error *(*write)(const struct query *query, struct answer *answer, FILE *out);
	bool is_binary;
};

extern const struct exporter folded_exporter, pprof_exporter, perfetto_exporter, callgrind_exporter;
// Up to a NULL.
extern const struct exporter *const exporters[];

// Refuses a format that is unknown.
struct error *exporter_find(const char *name, const struct exporter **exporter);
