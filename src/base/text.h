// Text that users type or will see: names, numbers, and words for a terminal or a shell.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <string.h>

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

// A vector of strings that it owns, for the macros of base/vec.h.
struct strings {
	char **items;
	size_t count, capacity;
};

void strings_deinit(struct strings *strings);

// Names of types, knobs, keys and columns ignore case, and treat '_' as '-'.
char name_fold(char letter);
// A copy with every letter folded. The caller frees it.
char *name_folded(const char *name);
bool names_equal(const char *a, const char *b);

// Finds the name nearest to a mistyped one. Set `typed`, offer each candidate, then read `nearest`,
// which stays NULL if none is near enough to be what was meant.
struct suggestion {
	const char *typed;
	const char *nearest;
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

// The usage error "unknown WHAT 'TYPED'", whose hint gives the nearest name or else all of them.
struct error *error_unknown_name(const char *what, const char *typed, const char *const *names,
				 size_t count);

// Appends the text with control characters, direction overrides and bytes that are not UTF-8
// spelled as \xNN, so that it stays on its line and cannot steer a terminal.
void buffer_append_safe(struct buffer *out, const char *text);
char *text_safe(const char *text);

// The word as a POSIX shell needs it, quoted only if it must be. The caller frees these.
char *shell_quote(const char *word);
// The words up to a NULL, each quoted, with spaces between.
char *shell_join(const char *const *words);

// Whether the whole text, but for blanks around it, is a finite decimal number such as "2", "-.5"
// or "1e-3", in any locale.
bool parse_number(const char *text, double *value);
// The same for a whole number without a sign.
bool parse_unsigned(const char *text, uint64_t *value);
