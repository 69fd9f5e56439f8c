#include "cli/actions.h"
#include "cli/common/lookup.h"
#include "cli/common/values.h"
#include "cli/help_layout.h"
#include "cli/help_types.h"
#include "cli/usage.h"

#include <stdio.h>

static void print_role(enum option_role role)
{
	for (size_t i = 0; i < OPTIONS_WITH_EFFECT; i++) {
		if (option_table[i].role == role)
			print_option(&option_table[i]);
	}
}

// For ACTION_HELP, the first of each action.
static void print_examples(enum option_id action)
{
	const char *heading = "\nExamples:\n";
	for (size_t i = 0; i < example_count; i++) {
		bool first = i == 0 || examples[i].action != examples[i - 1].action;
		if (action == ACTION_HELP ? !first : examples[i].action != action)
			continue;
		printf("%s  %s:\n    %s\n", heading, examples[i].purpose, examples[i].command);
		heading = "";
	}
}

static void print_overview(void)
{
	puts("Kelvin shows where a Linux program spends its time.\n\n"
	     "Usage: kelvin ACTION [OPTIONS] [[--] PROGRAM [ARGUMENTS]]\n"
	     "       kelvin -- PROGRAM [ARGUMENTS]    the same as -collect hotspots\n\n"
	     "Actions:");
	print_role(ROLE_ACTION);
	print_examples(ACTION_HELP);
	puts("\n'kelvin -help ACTION' lists an action's options. Each word of an option may be\n"
	     "cut short, and '?' as a value lists the choices.");
}

static struct error *print_choices(const struct option_spec *option)
{
	size_t id = option_index(option);
	if (id == OPTION_KNOB || id == OPTION_REPORT_KNOB) {
		print_role(id == OPTION_KNOB ? ROLE_KNOB : ROLE_REPORT_KNOB);
	} else if (option->lacks && !option->supported_choices) {
		return option_refusal(option, NULL);
	} else if (choice_at(option, 0).name) {
		struct choice choice;
		for (size_t i = 0; (choice = choice_at(option, i)).name; i++) {
			if (choice.help)
				print_entry(choice.name, choice.help);
			else
				printf("  %s\n", choice.name);
		}
	} else {
		print_option(option);
	}
	return NULL;
}

static struct error *describe_action(const struct option_spec *action, const char *type)
{
	if (option_index(action) == ACTION_COLLECT_WITH)
		action = &option_table[ACTION_COLLECT];
	enum option_id id = (enum option_id)option_index(action);
	if (type && action_has_types(id))
		return describe_type(id, type);

	printf("Usage: kelvin -%s%s%s%s%s\n\n", action->name, action->value_name ? " " : "",
	       action->value_name ? action->value_name : "",
	       id < ACTION_EVENT_LIST ? " [OPTIONS]" : "",
	       id == ACTION_COLLECT ? " [[--] PROGRAM [ARGUMENTS]]" : "");
	print_paragraph(action->help);
	if (id >= ACTION_EVENT_LIST)
		return NULL;
	if (action->value_name && id != ACTION_IMPORT) {
		printf("\n%s is one of:\n", action->value_name);
		TRY(print_choices(action));
	}
	print_options_of(id);
	if (id == ACTION_COLLECT || id == ACTION_REPORT) {
		puts("\nKnobs:");
		print_role(id == ACTION_COLLECT ? ROLE_KNOB : ROLE_REPORT_KNOB);
	}
	print_examples(id);
	if (action_has_types(id))
		printf("\n'kelvin -help %s %s' describes one.\n", action->name, action->value_name);
	return NULL;
}

static struct error *describe(const struct option_spec *option, const char *type)
{
	if (option->lacks)
		return option_refusal(option, NULL);
	if (option->role == ROLE_ACTION)
		return describe_action(option, type);
	print_option(option);
	return NULL;
}

// A topic is an action, an analysis, a report, an export format, a knob or an option.
static struct error *describe_topic(const char *topic, const char *type)
{
	enum option_id action;
	if (find_action_of_type(topic, &action))
		return describe_type(action, topic);

	const struct option_spec *option =
		option_named(ROLE_KNOB, topic) ?: option_named(ROLE_REPORT_KNOB, topic);
	bool negated;
	scoped_error struct error *unknown = option ? NULL : option_find(topic, &option, &negated);
	if (unknown)
		TRY(option_find_named(ROLE_ACTION, "help topic", topic, &option));
	return describe(option, type);
}

struct error *action_help(const struct arguments *arguments)
{
	if (arguments->list_choices && (arguments->help_about == &option_table[KNOB_EVENT_CONFIG] ||
					arguments->help_about == &option_table[ACTION_EVENT_LIST]))
		return action_event_list(arguments);
	if (arguments->list_choices)
		return print_choices(arguments->help_about);
	if (arguments->help_about)
		return describe(arguments->help_about, arguments->help_type);
	if (argument_given(arguments, ACTION_HELP))
		return describe_topic(argument_text(arguments, ACTION_HELP),
				      arguments->program ? arguments->program[0] : NULL);
	if (arguments->program)
		return describe_topic(arguments->program[0], arguments->program[1]);
	print_overview();
	return NULL;
}

struct error *action_version(const struct arguments *arguments)
{
	(void)arguments;
	puts("Kelvin " KELVIN_VERSION);
	return NULL;
}
