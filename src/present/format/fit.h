// Fits text to a terminal. All of it must have been made safe by buffer_append_safe.
#pragma once

#include "query/value.h"

#include <stdbool.h>
#include <stdio.h>

// The number of terminal cells that it takes.
size_t text_width(const char *text);

// These append no more than `width` cells, which must be at least 4. The first drops template
// arguments, and then the middle, since the ends of a name tell the most.
void append_abbreviated(struct buffer *out, const char *name, size_t width);
void append_cut(struct buffer *out, const char *text, size_t width);

// Appends the value, made safe, with its unit and as many digits as people read.
void append_for_people(struct buffer *out, struct value value);

// Writes the text from the cell `indent`, where the line already stands, and ends the line. It goes
// on below at that indent where it is wider than `width`, unless that is 0.
void write_wrapped(FILE *out, const char *text, size_t indent, size_t width);
// Writes a line, in bold with `colour`.
void write_heading(FILE *out, const char *text, bool colour);
