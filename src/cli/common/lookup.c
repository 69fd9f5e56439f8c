#include "cli/common/lookup.h"

#include "base/cleanup.h"
#include "base/option_value.h"
#include "base/text.h"

#include <assert.h>

#define NEGATION "no-"

// Whether each word of `typed` starts the same word of `name`, and neither has more words.
static bool abbreviates(const char *typed, const char *name)
{
	for (;; typed++, name++) {
		const char *word = typed;
		for (; *typed && name_fold(*typed) != '-'; typed++, name++) {
			if (name_fold(*typed) != *name)
				return false;
		}
		name += strcspn(name, "-");
		if (typed == word || !*typed != !*name)
			return false;
		if (!*typed)
			return true;
	}
}

static bool is_flag(const struct option_spec *option)
{
	return option->role == ROLE_OPTION && option->kind == VALUE_NONE;
}

static struct error *unknown_option(const char *typed, const char *stem)
{
	struct error *err = error_usage("unknown option -%s", typed);
	bool negated = stem != typed;
	for (const char *const *verb = option_table[ACTION_COMMAND].choices; *verb; verb++) {
		if (names_equal(typed, *verb))
			return error_with_hint(err, "did you mean -command %s?", *verb);
	}
	struct suggestion suggestion = {.typed = stem};
	for (size_t i = 0; i < option_count; i++) {
		const struct option_spec *option = &option_table[i];
		if (option_is_knob(option) && names_equal(typed, option->name))
			return error_with_hint(err, "it is a knob: use %s%s=VALUE",
					       option_prefix(option), option->name);
		if (negated && option->kind == VALUE_SWITCH && abbreviates(stem, option->name))
			return error_with_hint(err, "use %s%s=off", option_prefix(option),
					       option->name);
		if (negated ? is_flag(option) : option_has_dash(option))
			suggestion_offer(&suggestion, option->name);
	}
	if (!suggestion.nearest)
		return error_with_hint(err, "-help ACTION lists the options of an action");
	return error_with_hint(err, "did you mean -%s%s?", negated ? NEGATION : "",
			       suggestion.nearest);
}

struct error *option_find(const char *typed, const struct option_spec **option, bool *negated)
{
	*negated = strlen(typed) > strlen(NEGATION) && name_fold(typed[0]) == 'n' &&
		   name_fold(typed[1]) == 'o' && name_fold(typed[2]) == '-';
	const char *stem = *negated ? typed + strlen(NEGATION) : typed;
	bool is_letter = typed[0] && !typed[1];
	// A capital letter is never an abbreviation, since short options keep their case.
	bool may_abbreviate = !is_letter || name_fold(typed[0]) == typed[0];

	scoped(buffer) struct buffer matches = {0};
	size_t count = 0;
	for (size_t i = 0; i < option_count; i++) {
		const struct option_spec *row = &option_table[i];
		if (!option_has_dash(row) || (*negated && !is_flag(row)))
			continue;
		if (is_letter ? row->letter == typed[0] : names_equal(stem, row->name)) {
			*option = row;
			return NULL;
		}
		if (may_abbreviate && abbreviates(stem, row->name)) {
			*option = row;
			buffer_printf(&matches, "%s-%s%s", count++ ? ", " : "",
				      *negated ? NEGATION : "", row->name);
		}
	}
	if (count > 1)
		return error_with_hint(error_usage("option -%s is ambiguous", typed),
				       "choose from: %s", buffer_text(&matches));
	return count ? NULL : unknown_option(typed, stem);
}

struct error *option_find_in_word(const char *word, const struct option_spec **option,
				  bool *negated)
{
	assert(word[0] == '-');
	const char *start = word + 1 + (word[1] == '-');
	scoped_free char *name = xstrndup(start, strcspn(start, "="));
	return option_find(is_question(name) ? "help" : name, option, negated);
}

const struct option_spec *option_named(enum option_role role, const char *name)
{
	for (size_t i = 0; i < option_count; i++) {
		if (option_table[i].role == role && names_equal(name, option_table[i].name))
			return &option_table[i];
	}
	return NULL;
}

struct error *option_find_named(enum option_role role, const char *what, const char *name,
				const struct option_spec **option)
{
	*option = option_named(role, name);
	if (*option)
		return NULL;
	// Any name may be the one that was meant, but only those with an effect are worth listing.
	struct suggestion suggestion = {.typed = name};
	scoped_vec VEC(const char *) names = {0};
	for (size_t i = 0; i < option_count; i++) {
		if (option_table[i].role != role)
			continue;
		suggestion_offer(&suggestion, option_table[i].name);
		if (i < OPTIONS_WITH_EFFECT)
			vec_push(&names, option_table[i].name);
	}
	if (suggestion.nearest)
		return error_unknown_name(what, name, &suggestion.nearest, 1);
	return error_unknown_name(what, name, names.items, names.count);
}
