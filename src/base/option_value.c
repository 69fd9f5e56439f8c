#include "base/option_value.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>

bool is_question(const char *text)
{
	return text && strcmp(text, "?") == 0;
}

const char *intern_trimmed(struct intern_pool *pool, const char *text, size_t length)
{
	for (; length && isspace((unsigned char)*text); length--)
		text++;
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	uint32_t index = intern_bytes(pool, text, length);
	return pool->entries.items[index].bytes;
}

void split_list(struct intern_pool *pool, const char *text, struct words *items)
{
	while (*text) {
		size_t length = strcspn(text, ",");
		const char *item = intern_trimmed(pool, text, length);
		if (*item)
			vec_push(items, item);
		text += length + (text[length] == ',');
	}
}

struct error *refuse_empty_value(const char *option, const char *text, bool is_list)
{
	if (text[is_list ? strspn(text, ", ") : 0])
		return NULL;
	return error_with_hint(error_usage("the value of %s is empty", option),
			       "give it one, or leave it out");
}

struct error *read_choice(const char *option, const char *text, const char *const *choices,
			  double *index)
{
	size_t count = 0;
	for (; choices[count]; count++) {
		*index = (double)count;
		if (names_equal(text, choices[count]))
			return NULL;
	}
	scoped_free char *what = xasprintf("%s value", option);
	return error_unknown_name(what, text, choices, count);
}

struct error *read_switch(const char *option, const char *text, double *on)
{
	// Those at odd indexes mean "on".
	static const char *const words[] = {"off", "on", "false", "true", "no",
					    "yes", "0",	 "1",	  NULL};
	TRY(read_choice(option, text, words, on));
	*on = (int)*on % 2;
	return NULL;
}

struct error *read_in_range(const char *option, const char *text, struct number_range range,
			    double *number)
{
	if (parse_number(text, number) && *number >= range.least && *number <= range.most &&
	    (!range.is_whole || *number == floor(*number)))
		return NULL;
	return error_with_hint(error_usage("%s cannot be '%s'", option, text),
			       "give %s as a %s from %.10g to %.10g, with no unit%s", range.what,
			       range.is_whole ? "whole number" : "number", range.least, range.most,
			       range.is_whole ? "" : " and a point before any fraction");
}
