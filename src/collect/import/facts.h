// What a recording says of the machine and of its files. Any of it may be absent.
#pragma once

#include "base/intern.h"
#include "collect/import/format.h"
#include "store/trace/writer.h"

// Zero is empty, and a text is NULL if it is absent.
struct recorded_facts {
	char *texts[FEATURE_COMMAND_LINE + 1]; // by feature, such as FEATURE_HOST
	uint32_t cpu_count;
	uint64_t wall_ns, clock_ns; // one moment, since 1970 and on the clock of the records
	struct intern_pool paths;
	VEC(struct recorded_id) ids; // by path; none for one that had several
};

void recorded_facts_deinit(struct recorded_facts *facts);

bool recorded_facts_want(uint64_t feature);
void recorded_facts_take(struct recorded_facts *facts, uint64_t feature, struct reader in);
// In a stream, an id holds from where it stands; in a table, nothing says when it held.
void recorded_facts_take_build_id(struct recorded_facts *facts, const struct perf_record *record,
				  bool is_in_stream);

struct recorded_id recorded_facts_build_id(struct recorded_facts *facts, const char *path);
void recorded_facts_write(const struct recorded_facts *facts, uint64_t start_ns,
			  struct trace_writer *trace);
