// Inputs as text, for formats whose sizes, checksums and compression would stop most mutations at
// the door. A line is words, and a word is items joined by commas: a number, a 'text, or #hex
// bytes.
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

enum { SCRIPT_MOST_WORDS = 24 };

struct script {
	char *text, *rest;
	// Of the current line. Those past the count are "".
	const char *words[SCRIPT_MOST_WORDS];
	size_t count;
};

struct script script_of(struct bytes input);
void script_deinit(struct script *script);

bool script_next_line(struct script *script);
bool script_says(const struct script *script, const char *first_word);

// In C's syntax. A negative one wraps around.
uint64_t word_number(const char *word);

enum number_form { AS_LEB128, AS_64_BITS };

// Appends the items, each text with a NUL.
void word_encode(const char *word, enum number_form form, struct buffer *out);

// Appends a block of the trace with the one record "KIND FIELD...", given from this word on.
void script_trace_block(const struct script *script, size_t first_word, struct buffer *out);
