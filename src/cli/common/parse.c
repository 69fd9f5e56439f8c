// The grammar: first split the words into options and a program, then find the action, since it
// may stand anywhere, and then check each option against it.
#include "base/cleanup.h"
#include "base/text.h"
#include "cli/common/lookup.h"
#include "cli/common/messages.h"
#include "cli/common/values.h"

struct setting {
	const struct option_spec *option;
	const char *text;
};

// The text of an option that lacks its value, which is no error beside -help.
static const char absent[] = "";

struct command_line {
	VEC(struct setting) settings;
	char *const *rest; // the words after the options
	bool separated;	   // by "--"
};

static void command_line_deinit(struct command_line *line)
{
	vec_deinit(&line->settings);
}

static bool starts_with_dash(const char *word)
{
	return word[0] == '-' && word[1];
}

// A value may start with a dash, unless it is plainly the next option.
static bool can_be_value(const char *word)
{
	if (!word || !starts_with_dash(word))
		return word;
	const struct option_spec *option;
	bool negated;
	scoped_error struct error *unknown = option_find_in_word(word, &option, &negated);
	return unknown && strcmp(word, "--") != 0;
}

static struct error *missing_value(const struct option_spec *option)
{
	struct error *err = error_usage("-%s needs a value", option->name);
	if ((option->role == ROLE_ACTION && option_index(option) != ACTION_IMPORT) ||
	    option->choices)
		return error_with_hint(err, "-%s '?' lists the choices", option->name);
	return error_with_hint(err, "write -%s=%s", option->name, option->value_name);
}

static struct error *refuse_missing_values(const struct command_line *line)
{
	vec_for_each(setting, &line->settings) {
		if (setting->text == absent)
			return missing_value(setting->option);
	}
	return NULL;
}

// Reads one option, and its value if it has one, and moves past them.
static struct error *read_setting(char *const **words, struct setting *setting)
{
	const char *word = *(*words)++;
	const char *equals = strchr(word, '=');
	bool negated;
	TRY(option_find_in_word(word, &setting->option, &negated));
	const struct option_spec *option = setting->option;

	if (option->role == ROLE_ACTION && option->lacks)
		return option_refusal(option, NULL);
	if (equals && (negated || (option->role == ROLE_ACTION && !option->value_name)))
		return error_with_hint(
			error_usage("%.*s takes no value", (int)(equals - word), word),
			"leave out '%s'", equals);
	if (equals)
		setting->text = equals + 1;
	else if (option->kind == VALUE_NONE)
		setting->text = negated ? "false" : "true";
	else if (can_be_value(**words))
		setting->text = *(*words)++;
	else
		setting->text = option_index(option) == ACTION_EVENT_LIST ? "*" : absent;
	if (option != &option_table[ACTION_COLLECT_WITH] || setting->text == absent ||
	    is_question(setting->text))
		return NULL;
	setting->option = &option_table[ACTION_COLLECT];
	if (names_equal(setting->text, option->choices[0]) ||
	    names_equal(setting->text, option->choices[1]))
		return NULL;
	return error_unknown_name("collector", setting->text, option->choices, 2);
}

static struct error *split_words(char *const *words, struct command_line *line)
{
	while (*words && starts_with_dash(*words) && !line->separated) {
		struct setting setting = {0};
		if (strcmp(*words, "--") == 0) {
			line->separated = true;
			words++;
			continue;
		}
		TRY(read_setting(&words, &setting));
		vec_push(&line->settings, setting);
	}
	line->rest = *words ? words : NULL;
	return NULL;
}

static const struct setting *find_setting(const struct command_line *line, enum option_id id)
{
	vec_for_each(setting, &line->settings) {
		if (option_index(setting->option) == id)
			return setting;
	}
	return NULL;
}

static struct error *imply_action(const struct command_line *line, struct setting *action)
{
	if (line->rest && !line->separated && option_named(ROLE_ACTION, *line->rest))
		return error_with_hint(error_usage("an action starts with a dash"),
				       "write -%s, or put -- before a program of that name",
				       *line->rest);
	if (!line->rest && !find_setting(line, OPTION_TARGET_PID) &&
	    !find_setting(line, OPTION_TARGET_PROCESS) &&
	    !find_setting(line, OPTION_ANALYZE_SYSTEM))
		return error_with_hint(error_usage("no action or program is given"),
				       "profile a program with 'kelvin -- PROGRAM', or see -help");
	*action = (struct setting){&option_table[ACTION_COLLECT], collect_type_at(0)->name};
	return NULL;
}

// Leaves `action` empty if there is none but -help.
static struct error *find_action(const struct command_line *line, struct setting *action)
{
	vec_for_each(setting, &line->settings) {
		const struct option_spec *option = setting->option;
		if (option->role != ROLE_ACTION || option_index(option) == ACTION_HELP)
			continue;
		if (action->option &&
		    (action->option != option || !names_equal(action->text, setting->text)))
			return error_with_hint(error_usage("two actions are given, -%s and -%s",
							   action->option->name, option->name),
					       "run Kelvin once for each");
		*action = *setting;
	}
	return NULL;
}

// Turns "-knob NAME=VALUE" into a setting of that knob.
static struct error *expand_knob(struct arguments *arguments, struct setting *setting)
{
	const struct option_spec *carrier = setting->option;
	size_t id = option_index(carrier);
	if ((id != OPTION_KNOB && id != OPTION_REPORT_KNOB) || is_question(setting->text))
		return NULL;
	size_t length = strcspn(setting->text, "=");
	const char *name = intern_trimmed(&arguments->strings, setting->text, length);
	TRY(option_find_named(id == OPTION_KNOB ? ROLE_KNOB : ROLE_REPORT_KNOB, carrier->name, name,
			      &setting->option));
	if (!setting->text[length])
		return error_with_hint(error_usage("knob %s needs a value", name),
				       "write -%s %s=VALUE; '?' as the value lists the choices",
				       carrier->name, name);
	setting->text += length + 1;
	return NULL;
}

// Free text is either taken as it is or, if it names keys or columns, answered by the action.
static bool asks_for_choices(const struct setting *setting)
{
	const struct option_spec *option = setting->option;
	size_t id = option_index(option);
	bool free_text = option->kind == VALUE_TEXT || option->kind == VALUE_TEXTS ||
			 option->kind == VALUE_LIST;
	return is_question(setting->text) &&
	       (!free_text || option->role == ROLE_ACTION || id == OPTION_KNOB ||
		id == OPTION_REPORT_KNOB || id == KNOB_EVENT_CONFIG);
}

static struct error *misplaced(const struct option_spec *option, enum option_id action)
{
	scoped(buffer) struct buffer homes = {0};
	for (unsigned id = 0; option_table[id].role == ROLE_ACTION; id++) {
		if (option_applies(option, id))
			buffer_printf(&homes, "%s-%s", homes.size ? " or " : "",
				      option_table[id].name);
	}
	struct error *err = error_usage("%s%s does not apply to -%s", option_prefix(option),
					option->name, option_table[action].name);
	error_with_hint(err, "give it to %s", buffer_text(&homes));
	if (!(option->tolerated & ACTION_BIT(action)))
		return err;
	say(MESSAGE_WARNING, "%s; %s", err->message, err->hint);
	error_free(err);
	return NULL;
}

static struct error *store_settings(struct command_line *line, struct arguments *arguments)
{
	int position = 0;
	vec_for_each(setting, &line->settings) {
		if (setting->option->role == ROLE_ACTION)
			continue;
		if (option_applies(setting->option, arguments->action))
			TRY(arguments_store(arguments, setting->option, setting->text, ++position));
		else
			TRY(misplaced(setting->option, arguments->action));
	}
	return NULL;
}

static struct error *check_operands(const struct arguments *arguments)
{
	const char *action = option_table[arguments->action].name;
	if (arguments->program && arguments->action != ACTION_COLLECT)
		return error_with_hint(
			error_usage("-%s runs no program, but '%s' is not an option", action,
				    *arguments->program),
			"name a result with -r DIR, and quote a value that has spaces");
	size_t results = argument_list(arguments, OPTION_RESULT_DIR).count;
	if (results >
	    (arguments->action == ACTION_REPORT || arguments->action == ACTION_GUI ? 2 : 1))
		return error_with_hint(
			error_usage("-%s is given %zu results", action, results),
			"give -r once, or twice to compare two with -report or -gui");
	return NULL;
}

static struct error *check_thresholds(const struct arguments *arguments)
{
	double slow = argument_number(arguments, OPTION_SLOW_FRAMES);
	double fast = argument_number(arguments, OPTION_FAST_FRAMES);
	if (fast && slow > fast)
		return error_with_hint(
			error_usage("-slow-frames-threshold is above -fast-frames-threshold"),
			"both are frames a second, such as 40 for slow and 100 for fast");
	return NULL;
}

struct error *arguments_parse(char *const *argv, struct arguments *arguments)
{
	*arguments = (struct arguments){.action = ACTION_HELP,
					.values = xcalloc(option_count, sizeof(struct argument))};
	scoped(command_line) struct command_line line = {0};
	struct setting action = {0};
	TRY(split_words(argv + !!*argv, &line));
	TRY(find_action(&line, &action));
	arguments->program = line.rest;

	const struct setting *help = find_setting(&line, ACTION_HELP);
	if (help) {
		arguments->help_about = action.option;
		if (action.option && action.text != absent && !is_question(action.text))
			arguments->help_type = action.text;
		if (strcmp(help->text, "true") != 0) // -help=TOPIC
			vec_push(&arguments->values[ACTION_HELP].texts, help->text);
		return NULL;
	}
	TRY(refuse_missing_values(&line));
	if (action.option == &option_table[ACTION_COLLECT] && !is_question(action.text))
		TRY(collect_type_find(action.text, &arguments->type));
	vec_for_each(setting, &line.settings) {
		TRY(expand_knob(arguments, setting));
		if (asks_for_choices(setting)) {
			arguments->help_about = setting->option;
			arguments->list_choices = true;
			return NULL;
		}
	}
	if (!action.option) {
		TRY(imply_action(&line, &action));
		arguments->type = collect_type_at(0);
	}

	arguments->action = (enum option_id)option_index(action.option);
	TRY(arguments_store(arguments, action.option, action.text, 0));
	TRY(store_settings(&line, arguments));
	TRY(check_thresholds(arguments));
	return check_operands(arguments);
}

struct error *arguments_parse_for_agent(char *const *words, struct arguments *arguments)
{
	*arguments = (struct arguments){.action = ACTION_COLLECT,
					.values = xcalloc(option_count, sizeof(struct argument))};
	scoped(command_line) struct command_line line = {0};
	options_serve_agent();
	struct error *err = split_words(words, &line) ?: refuse_missing_values(&line);
	if (err)
		return error_with_hint(err, AGENT_HELP_HINT);
	arguments->program = line.rest;
	return store_settings(&line, arguments);
}
