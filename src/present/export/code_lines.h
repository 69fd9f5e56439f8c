// The places of an answer as the formats with a call graph want them: lines of functions.
#pragma once

#include "query/query.h"

// Texts last as long as the answer, and are "" where unknown.
struct exported_function {
	const char *name, *file;
	const struct module *module; // NULL for a placeholder
	uint32_t line;
};

struct exported_line {
	uint32_t function;
	uint32_t line; // 0 if unknown
	const char *file;
};

// Zero is empty.
struct code_lines {
	VEC(struct exported_function) functions;
	VEC(struct exported_line) of_place;
};

// Has the query tell lines apart. If it groups code by something else, that stands for functions.
struct error *prepare_code_lines(struct query *query);
void code_lines_of(const struct query *query, struct answer *answer, struct code_lines *lines);
void code_lines_deinit(struct code_lines *lines);
