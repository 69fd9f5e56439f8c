#include "query/filter.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "query/exact_names.h"

#include <ctype.h>
#include <math.h>

// 30 years, and well inside 64 bits of nanoseconds.
#define MOST_SECONDS 1e9

void filters_deinit(struct filters *filters)
{
	vec_for_each(filter, &filters->list)
		free(filter->value);
	vec_deinit(&filters->list);
}

static char *trimmed(const char *begin, const char *end)
{
	while (begin < end && isspace((unsigned char)*begin))
		begin++;
	while (begin < end && isspace((unsigned char)end[-1]))
		end--;
	return xstrndup(begin, (size_t)(end - begin));
}

struct error *filters_add(struct filters *filters, const struct catalog *catalog, const char *text)
{
	// The documented command line for flame graphs has this, which changes nothing.
	if (names_equal(text, "Function Stack"))
		return NULL;
	const char *equals = strchr(text, '=');
	if (!equals)
		return error_with_hint(error_usage("the filter '%s' has no '='", text),
				       "write KEY=VALUE or KEY!=VALUE, as in '-filter module=app'");
	struct filter filter = {.excludes = equals > text && equals[-1] == '!'};
	scoped_free char *key = trimmed(text, equals - filter.excludes);
	TRY(catalog_find_key(catalog, key, &filter.dimension));
	filter.value = trimmed(equals + 1, equals + strlen(equals));
	vec_push(&filters->list, filter);
	if (!*filter.value)
		return error_with_hint(error_usage("the filter '%s' has no value", text),
				       "'-report hotspots -group-by %s' lists the values",
				       filter.dimension->name);
	return NULL;
}

// Leaves `ns` alone if there are only blanks.
static bool parse_seconds(const char *begin, const char *end, uint64_t *ns)
{
	scoped_free char *text = trimmed(begin, end);
	double seconds;
	if (!*text)
		return true;
	if (!parse_number(text, &seconds) || seconds < 0)
		return false;
	*ns = (uint64_t)llround(fmin(seconds, MOST_SECONDS) * NS_PER_SECOND);
	return true;
}

struct error *filters_set_time(struct filters *filters, const char *text)
{
	const char *colon = strchr(text, ':');
	uint64_t begin_ns = 0, end_ns = UINT64_MAX;
	struct error *err = NULL;
	if (!colon || !parse_seconds(text, colon, &begin_ns) ||
	    !parse_seconds(colon + 1, colon + strlen(colon), &end_ns))
		err = error_usage("the time filter '%s' is not a range of seconds", text);
	else if (end_ns <= begin_ns)
		err = error_usage("the time filter '%s' does not end after it begins", text);
	if (err)
		return error_with_hint(err,
				       "write BEGIN:END from the start, as in 0.5:2, 0.5: or :2");
	filters->begin_ns = begin_ns;
	filters->end_ns = end_ns == UINT64_MAX ? 0 : end_ns;
	return NULL;
}

bool filters_test_code(const struct filters *filters)
{
	vec_for_each(filter, &filters->list) {
		if (dimension_is_code(filter->dimension))
			return true;
	}
	return false;
}

static bool spells(const char *text, struct value value)
{
	char *end;
	switch (value.type) {
	case VALUE_IS_TEXT:
		return strcmp(text, value.text) == 0;
	case VALUE_IS_ADDRESS:
	case VALUE_IS_COUNT:
		return strtoull(text, &end, value.type == VALUE_IS_ADDRESS ? 16 : 10) ==
			       value.whole &&
		       !*end;
	default:
		return false;
	}
}

// A name is also found as it is shown: with escapes, and without the blanks that a filter loses.
static bool is_spelling_of(const char *typed, const char *name)
{
	if (strcmp(typed, name) == 0)
		return true;
	size_t length = strlen(name);
	if (!strchr(typed, '\\') && *name != ' ' && (!length || name[length - 1] != ' '))
		return false;
	scoped_free char *safe = text_safe(name);
	scoped_free char *shown = trimmed(safe, safe + strlen(safe));
	return strcmp(typed, shown) == 0;
}

bool filter_names(const struct filter *filter, struct view *view, const struct point *point)
{
	const struct dimension *dimension = filter->dimension;
	unsigned ways = dimension->aliases | ATTRIBUTE_BIT(dimension->attribute);
	for (size_t id = 0; id < ATTRIBUTES; id++) {
		if (ways & ATTRIBUTE_BIT(id) &&
		    spells(filter->value, attribute_value(id, dimension->label, view, point)))
			return true;
	}
	// A function's name also stands for its loops.
	if (dimension == &dimensions[DIMENSION_FUNCTION] &&
	    function_is_called(view->profile, site_function(view->profile, point->site),
			       filter->value))
		return true;
	return is_exact_label(filter->value, dimension, view, point) ||
	       is_spelling_of(filter->value, dimension_label(dimension, view, point));
}

// Filters on one key are alternatives, and each key must have one that names the point.
bool filters_pass(const struct filters *filters, unsigned columns, struct view *view,
		  const struct point *point)
{
	uint64_t required = 0, met = 0;
	vec_for_each(filter, &filters->list) {
		unsigned own = filter->dimension->columns;
		if (columns == ON_CODE ? own != 0 : !(own & columns))
			continue;
		bool named = filter_names(filter, view, point);
		if (filter->excludes && named)
			return false;
		uint64_t bit = (uint64_t)!filter->excludes << filter->dimension->id;
		required |= bit;
		met |= named ? bit : 0;
	}
	return met == required;
}
