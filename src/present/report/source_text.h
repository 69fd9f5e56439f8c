// Finds and reads a source file of a profile.
#pragma once

#include "present/report/report.h"

// Whether a file is the one that was compiled, from worst to best.
enum source_match { SOURCE_NOT_FOUND, SOURCE_CHANGED, SOURCE_MAY_HAVE_CHANGED, SOURCE_SAME };

// Zero is empty.
struct source_text {
	struct buffer content;
	VEC(char *) lines; // without their ends
	char *path;	   // where it was found; NULL if nowhere
	enum source_match match;
};

void source_text_deinit(struct source_text *text);

// Looks in the search folders and then at the file's own path. The first of the best matches wins.
void source_text_find(const struct report_options *options, const struct profile *profile,
		      const struct source_file *file, struct source_text *text);

// With tabs expanded. It lasts as long as the view; "" past the end of the file.
const char *source_text_line(const struct source_text *text, uint32_t number, struct view *view);
// Debug information does not say where a function ends. This guesses: at the first line after
// `last_known` that is indented no more than the function's first.
uint32_t source_text_function_end(const struct source_text *text, uint32_t first,
				  uint32_t last_known);
