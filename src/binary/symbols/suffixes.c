#include "binary/symbols/suffixes.h"

#include "base/macros.h"
#include "base/text.h"

#include <ctype.h>

// Go and Java put dots before ordinary words, so a mark counts only as compilers write it.
enum { NUMBERED = 1, ONLY_MANGLED = 2, FRAGMENT = 4 };

static const struct mark {
	const char *word;
	enum kinship kinship;
	unsigned flags;
} marks[] = {
	// GCC
	{"cold", KIN_COPY, FRAGMENT},
	{"part", KIN_PART, NUMBERED},
	{"isra", KIN_COPY, NUMBERED},
	{"constprop", KIN_COPY, NUMBERED},
	{"clone", KIN_COPY, NUMBERED},
	{"simdclone", KIN_COPY, NUMBERED},
	{"lto_priv", KIN_COPY},
	{"localalias", KIN_COPY},
	{"actor", KIN_COROUTINE, ONLY_MANGLED},
	// LLVM
	{"llvm", KIN_COPY, NUMBERED},
	{"__uniq", KIN_COPY, NUMBERED},
	{"specialized", KIN_COPY, NUMBERED},
	{"memprof", KIN_COPY, NUMBERED},
	{"argprom", KIN_COPY},
	{"argelim", KIN_COPY},
	{"retelim", KIN_COPY},
	{"cfi", KIN_COPY},
	{"__part", KIN_COPY, NUMBERED | FRAGMENT},
	{"eh", KIN_COPY, ONLY_MANGLED | FRAGMENT},
	{"resume", KIN_COROUTINE, ONLY_MANGLED},
	{"destroy", KIN_COROUTINE, ONLY_MANGLED},
	{"cleanup", KIN_COROUTINE, ONLY_MANGLED},
	// BOLT
	{"warm", KIN_COPY, FRAGMENT},
	{"org", KIN_COPY, NUMBERED},
	// Go
	{"abi0", KIN_COPY},
};

static bool is_number(const char *word, const char *end)
{
	return word < end && strspn(word, "0123456789") >= (size_t)(end - word);
}

// Where the numbers start that end the text before `end`, each after its dot.
static const char *before_numbers(const char *symbol, const char *end)
{
	for (const char *dot;
	     (dot = memrchr(symbol, '.', (size_t)(end - symbol))) && is_number(dot + 1, end);)
		end = dot;
	return end;
}

// Moves `end` back over a mark and its numbers; NULL if there is none.
static const struct mark *take_mark(const char *symbol, const char **end)
{
	const char *word_end = before_numbers(symbol, *end);
	const char *dot = memrchr(symbol, '.', (size_t)(word_end - symbol));
	if (!dot || dot == symbol)
		return NULL;
	size_t length = (size_t)(word_end - dot) - 1;
	for (const struct mark *mark = marks; mark < marks + COUNT_OF(marks); mark++) {
		if (strlen(mark->word) != length || memcmp(dot + 1, mark->word, length) != 0 ||
		    (mark->flags & NUMBERED && word_end == *end) ||
		    (mark->flags & ONLY_MANGLED && !starts_with(symbol, "_Z")))
			continue;
		*end = dot;
		return mark;
	}
	return NULL;
}

static bool is_identifier(const char *text, const char *end)
{
	for (const char *next = text; next < end; next++) {
		if (!isalnum((unsigned char)*next) && *next != '_')
			return false;
	}
	return text < end && !isdigit((unsigned char)*text);
}

struct suffixes suffixes_of(const char *symbol)
{
	const char *end = strchr(symbol, '\0');
	enum kinship kinship = KIN_NONE;
	for (const struct mark *mark; (mark = take_mark(symbol, &end));)
		kinship = MAX(kinship, mark->kinship);
	// A number alone keeps nested functions apart, and static ones that are linked as one unit.
	const char *bare = before_numbers(symbol, end);
	if (bare < end && is_identifier(symbol, bare))
		return (struct suffixes){(size_t)(bare - symbol), kinship ?: KIN_COPY};
	return (struct suffixes){(size_t)(end - symbol), kinship};
}

size_t fragment_owner_length(const char *symbol)
{
	if (!strchr(symbol, '.'))
		return 0;
	const char *end = strchr(symbol, '\0');
	size_t length = 0;
	// BOLT splits the compiler's cold parts too.
	for (const struct mark *mark; (mark = take_mark(symbol, &end)) && mark->flags & FRAGMENT;)
		length = (size_t)(end - symbol);
	return length;
}
