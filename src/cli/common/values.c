#include "cli/common/values.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "cli/common/messages.h"

struct error *option_refusal(const struct option_spec *option, const char *value)
{
	bool show = value && (option->kind == VALUE_CHOICE || option->kind == VALUE_SWITCH);
	struct error *err =
		error_usage("%s%s%s%s is not supported: Kelvin has no %s", option_prefix(option),
			    option->name, show ? "=" : "", show ? value : "", option->lacks);
	return error_with_hint(err, "%s", option->instead);
}

static struct error *read_value(const struct option_spec *option, const char *text, double *number)
{
	scoped_free char *name = xasprintf("%s%s", option_prefix(option), option->name);
	TRY(refuse_empty_value(name, text, option->kind == VALUE_LIST));
	switch (option->kind) {
	case VALUE_NONE:
	case VALUE_SWITCH:
		return read_switch(name, text, number);
	case VALUE_NUMBER:
	case VALUE_INTEGER:
		if (option->zero_word && names_equal(text, option->zero_word))
			return NULL;
		return read_in_range(name, text,
				     (struct number_range){option->value_name, option->least,
							   option->most,
							   option->kind == VALUE_INTEGER},
				     number);
	case VALUE_CHOICE:
		return read_choice(name, text, option->choices, number);
	default:
		return NULL;
	}
}

static bool asks_for_what_is_lacking(const struct option_spec *option, double number)
{
	if (!option->lacks)
		return false;
	if (option->kind == VALUE_NONE || option->kind == VALUE_SWITCH)
		return number != 0;
	return number >= (double)option->supported_choices;
}

// VTune's scripts may put a kind of file and flags before a folder: "all:rp=DIR", "sym=DIR".
static const char *skip_search_category(const char *text, bool *recursive)
{
	static const char *const categories[] = {"all", "bin", "sym", "src"};
	for (size_t i = 0; i < COUNT_OF(categories); i++) {
		size_t length = strlen(categories[i]);
		if (strncmp(text, categories[i], length) != 0)
			continue;
		const char *rest = text + length;
		if (*rest == ':')
			rest += 1 + strspn(rest + 1, "rp");
		if (*rest != '=')
			continue;
		*recursive = memchr(text + length, 'r', (size_t)(rest - text) - length);
		return rest + 1;
	}
	return text;
}

// A shell leaves the tilde of "-r=~/x" alone.
static const char *expand_home(struct arguments *arguments, const char *path)
{
	const char *home = getenv("HOME");
	if (!home || !starts_with(path, "~/"))
		return path;
	scoped_free char *expanded = xasprintf("%s%s", home, path + 1);
	return intern_string(&arguments->strings, expanded);
}

static bool takes_path(const struct option_spec *option)
{
	const char *what = option->value_name;
	return what && (strcmp(what, "DIR") == 0 || strcmp(what, "FILE") == 0);
}

static void warn_if_overridden(const struct option_spec *option, const struct argument *value,
			       const char *text, double number)
{
	if (!value->texts.count || option->kind == VALUE_TEXTS || option->kind == VALUE_NONE)
		return;
	const char *earlier = vec_last(&value->texts);
	if (option->kind == VALUE_TEXT ? strcmp(earlier, text) != 0 : value->number != number)
		say(MESSAGE_WARNING, "%s%s is given twice: using '%s', not '%s'",
		    option_prefix(option), option->name, text, earlier);
}

struct error *arguments_store(struct arguments *arguments, const struct option_spec *option,
			      const char *text, int position)
{
	size_t id = option_index(option);
	bool recursive = false;
	if (id == OPTION_SEARCH_DIR || id == OPTION_SOURCE_SEARCH_DIR)
		text = skip_search_category(text, &recursive);
	if (recursive && *text && id == OPTION_SEARCH_DIR) {
		scoped_free char *tree = xasprintf("%s/**", text);
		text = intern_string(&arguments->strings, tree);
	}
	if (takes_path(option))
		text = expand_home(arguments, text);
	// Paths, labels and delimiters are taken exactly as they are.
	if (option->role == ROLE_ACTION ||
	    (option->kind != VALUE_TEXT && option->kind != VALUE_TEXTS))
		text = intern_trimmed(&arguments->strings, text, strlen(text));

	double number = 0;
	TRY(read_value(option, text, &number));
	if (asks_for_what_is_lacking(option, number))
		return option_refusal(option, text);
	if (option->instead && !option->lacks)
		say(MESSAGE_WARNING, "-%s has no effect: %s", option->name, option->instead);

	struct argument *value = &arguments->values[id];
	if (!value->texts.count)
		value->position = position;
	if (option->kind == VALUE_LIST) {
		split_list(&arguments->strings, text, &value->texts);
		return NULL;
	}
	warn_if_overridden(option, value, text, number);
	vec_push(&value->texts, text);
	value->number = number;
	return NULL;
}
