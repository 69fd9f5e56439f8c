#include "base/text.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/vec.h"

#include <errno.h>
#include <locale.h>
#include <math.h>

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"

enum { LONGEST_SUGGESTED_NAME = 128, SHORTEST_TELLING_PART = 3 };

void strings_deinit(struct strings *strings)
{
	vec_for_each(string, strings)
		free(*string);
	vec_deinit(strings);
}

char name_fold(char letter)
{
	if (letter >= 'A' && letter <= 'Z')
		return (char)(letter - 'A' + 'a');
	return (char)(letter == '_' ? '-' : letter);
}

char *name_folded(const char *name)
{
	char *copy = xstrdup(name);
	for (char *letter = copy; *letter; letter++)
		*letter = name_fold(*letter);
	return copy;
}

bool names_equal(const char *a, const char *b)
{
	for (; name_fold(*a) == name_fold(*b); a++, b++) {
		if (!*a)
			return true;
	}
	return false;
}

// The number of letters to add, drop, change or swap with a neighbour.
static size_t edit_distance(const char *a, const char *b)
{
	size_t a_length = strlen(a), b_length = strlen(b);
	size_t rows[3][LONGEST_SUGGESTED_NAME + 1] = {0};
	for (size_t i = 0; i <= a_length; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
		for (size_t j = 0; j <= b_length; j++) {
			if (i == 0 || j == 0) {
				row[j] = i + j;
				continue;
			}
			size_t changed = above[j - 1] + (a[i - 1] != b[j - 1]);
			size_t added = MIN(above[j], row[j - 1]) + 1;
			row[j] = MIN(changed, added);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t length = strlen(suggestion->typed);
	if (length > LONGEST_SUGGESTED_NAME || strlen(candidate) > LONGEST_SUGGESTED_NAME)
		return;
	scoped_free char *typed = name_folded(suggestion->typed);
	scoped_free char *name = name_folded(candidate);
	size_t distance = edit_distance(typed, name);
	bool is_part = length >= SHORTEST_TELLING_PART && strstr(name, typed);
	if (distance > (length + 1) / 3 && !is_part)
		return;
	if (!suggestion->nearest || distance < suggestion->distance) {
		suggestion->nearest = candidate;
		suggestion->distance = distance;
	}
}

struct error *error_unknown_name(const char *what, const char *typed, const char *const *names,
				 size_t count)
{
	struct error *err = error_usage("unknown %s '%s'", what, typed);
	struct suggestion suggestion = {.typed = typed};
	scoped(buffer) struct buffer all = {0};
	for (size_t i = 0; i < count; i++) {
		suggestion_offer(&suggestion, names[i]);
		buffer_printf(&all, "%s%s", i ? ", " : "", names[i]);
	}
	if (suggestion.nearest)
		return error_with_hint(err, "did you mean '%s'?", suggestion.nearest);
	return count ? error_with_hint(err, "choose from: %s", buffer_text(&all)) : err;
}

// The length of the character at `text` if it is well formed and harmless, or else 0.
static size_t safe_character_length(const uint8_t *text)
{
	if (text[0] < 0x80)
		return text[0] >= ' ' && text[0] != 0x7f;
	if (text[0] < 0xc0 || text[0] > 0xf4)
		return 0;
	size_t length = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
	uint32_t code = text[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	// Below 0xa0 lie the C1 controls.
	static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
	bool malformed = code < least[length] || code > 0x10ffff || code >> 11 == 0xd800 >> 11;
	bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
	return malformed || reorders ? 0 : length;
}

void buffer_append_safe(struct buffer *out, const char *text)
{
	const uint8_t *next = (const uint8_t *)text;
	while (*next) {
		const uint8_t *start = next;
		for (size_t length; (length = safe_character_length(next));)
			next += length;
		buffer_append(out, start, (size_t)(next - start));
		if (*next)
			buffer_printf(out, "\\x%02x", *next++);
	}
}

char *text_safe(const char *text)
{
	struct buffer out = {0};
	buffer_append_safe(&out, text);
	return buffer_text(&out);
}

char *shell_quote(const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "%+,-./:=@_";
	if (*word && !word[strspn(word, plain)])
		return xstrdup(word);
	struct buffer out = {0};
	buffer_append(&out, "'", 1);
	for (; *word; word++) {
		if (*word == '\'')
			buffer_printf(&out, "'\\''");
		else
			buffer_append(&out, word, 1);
	}
	buffer_append(&out, "'", 1);
	return buffer_text(&out);
}

char *shell_join(const char *const *words)
{
	struct buffer out = {0};
	for (size_t i = 0; words[i]; i++) {
		scoped_free char *quoted = shell_quote(words[i]);
		buffer_printf(&out, "%s%s", i ? " " : "", quoted);
	}
	return buffer_text(&out);
}

// Where the text's one run of `allowed` characters ends, if only blanks surround it; or else NULL.
static const char *end_of_sole_run(const char *text, const char *allowed)
{
	const char *start = text + strspn(text, BLANKS);
	const char *end = start + strspn(start, allowed);
	return end > start && !end[strspn(end, BLANKS)] ? end : NULL;
}

bool parse_number(const char *text, double *value)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
	char *end;
	*value = strtod_l(text, &end, plain);
	freelocale(plain);
	return end == end_of_sole_run(text, DIGITS "+-.eE") && isfinite(*value);
}

bool parse_unsigned(const char *text, uint64_t *value)
{
	errno = 0;
	*value = strtoull(text, NULL, 10);
	return !errno && end_of_sole_run(text, DIGITS);
}
