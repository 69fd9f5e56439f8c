#include "cli/complete.h"

#include "analysis/events/pmu/list.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "cli/common/lookup.h"
#include "cli/help_types.h"
#include "collect/os/procfs.h"
#include "present/report/report.h"
#include "store/result/folder.h"

#include <ctype.h>
#include <stdio.h>

struct completion {
	const char *word; // under the cursor
	const char *rest; // the end of it that is being completed
	size_t offered;

	// What the words before it have said.
	const struct option_spec *action;
	const struct option_spec *awaiting_value;
	const char *user_data_dir;
	bool asks_for_help;
};

static void print_kind(const struct completion *c, const char *kind)
{
	printf("%s\t%.*s\n", kind, (int)(c->rest - c->word), c->word);
}

static bool has_control_character(const char *text)
{
	while (*text && !iscntrl((unsigned char)*text))
		text++;
	return *text;
}

static bool fits(const struct completion *c, const char *word)
{
	return starts_with(word, c->rest) && !has_control_character(word);
}

// A list has room for the first sentence of the help.
static void print_candidate(const char *word, const char *help)
{
	help = help && !has_control_character(help) ? help : "";
	const char *end = strstr(help, ". ") ?: help + strlen(help);
	printf("%s\t%.*s\n", word, (int)(end - help) - (end > help && end[-1] == '.'), help);
}

static void offer(struct completion *c, const char *word, const char *help)
{
	if (!fits(c, word))
		return;
	if (!c->offered++)
		print_kind(c, "words");
	print_candidate(word, help);
}

static void offer_joined(struct completion *c, const char *head, const char *tail, const char *help)
{
	scoped_free char *word = xasprintf("%s%s", head, tail);
	offer(c, word, help);
}

static void keep_through_last(struct completion *c, char separator)
{
	const char *last = strrchr(c->rest, separator);
	c->rest = last ? last + 1 : c->rest;
}

static bool action_is(const struct completion *c, enum option_id id)
{
	return c->action == &option_table[id];
}

static void offer_actions(struct completion *c, const char *dash)
{
	for (size_t i = 0; option_table[i].role == ROLE_ACTION; i++)
		offer_joined(c, dash, option_table[i].name, option_table[i].help);
}

static void offer_options(struct completion *c)
{
	if (starts_with(c->word, "--"))
		c->rest++;
	if (!c->action)
		offer_actions(c, "-");
	else
		offer_joined(c, "-", option_table[ACTION_HELP].name,
			     option_table[ACTION_HELP].help);
	// Until something is typed, the actions say more than all their options would.
	for (size_t i = 0; i < OPTIONS_WITH_EFFECT && (c->action || *c->word); i++) {
		const struct option_spec *option = &option_table[i];
		if (option->role != ROLE_OPTION ||
		    (c->action && !option_applies(option, option_index(c->action))))
			continue;
		offer_joined(c, "-", option->name, option->help);
		if (option->kind == VALUE_NONE && option->on_by_default)
			offer_joined(c, "-no-", option->name, "The opposite of the default");
	}
}

static void offer_results(struct completion *c)
{
	const char *path = c->rest, *home = getenv("HOME");
	keep_through_last(c, '/');
	bool at_home = home && starts_with(path, "~/");
	const char *base = at_home ? home : *path == '/' ? "" : c->user_data_dir ?: ".";
	scoped_free char *parent =
		xasprintf("%s/%.*s", base, (int)(c->rest - path) - at_home, path + at_home);

	scoped(strings) struct strings names = list_folder(parent);
	vec_for_each(name, &names) {
		scoped_free char *folder = xasprintf("%s/%s", parent, *name);
		if (**name == '.' || !fits(c, *name) || !is_result_folder(folder))
			continue;
		if (!c->offered++)
			print_kind(c, "results");
		print_candidate(*name, NULL);
	}
	c->rest = path;
	if (!c->offered)
		print_kind(c, "folders");
}

static void offer_processes(struct completion *c, bool by_name)
{
	scoped_vec struct pids pids = {0};
	procfs_processes(&pids);
	vec_for_each(pid, &pids) {
		struct task_status status;
		if (*pid == getpid() || !procfs_status(*pid, *pid, &status))
			continue;
		scoped_free char *number = xasprintf("%d", *pid);
		offer(c, by_name ? status.name : number, by_name ? NULL : status.name);
	}
}

static void offer_event(void *completion, const struct listed_event *event)
{
	offer(completion, event->name, event->description);
}

static void offer_events(struct completion *c)
{
	scoped(pmu_machine) struct pmu_machine machine = {0};
	pmu_machine_read("", &machine);
	keep_through_last(c, ',');
	pmu_list_events(&machine, offer_event, c);
}

static void offer_keys(struct completion *c, const char *tail)
{
	scoped(profile) struct profile profile = {0};
	scoped(catalog) struct catalog catalog = {0};
	profile_of_all_analyses(&profile);
	catalog_init(&catalog, &profile, &profile.streams.items[STREAM_OF_CPU_TIME]);
	vec_for_each(key, &catalog.keys)
		offer_joined(c, (*key)->name, tail,
			     attribute_header((*key)->attribute, (*key)->label));
}

// What a name such as "on|off", "tab|STRING" or "function=NAME" spells out in small letters.
static void offer_spelled_out(struct completion *c, const char *value_name)
{
	scoped_free char *copy = xstrdup(value_name);
	for (char *left = copy, *word; (word = strsep(&left, "|"));) {
		word[strspn(word, "abcdefghijklmnopqrstuvwxyz-=")] = '\0';
		if (*word)
			offer(c, word, NULL);
	}
}

static void offer_by_kind(struct completion *c, const struct option_spec *option)
{
	if (option->lacks && !option->supported_choices)
		return;
	if (option->zero_word)
		offer(c, option->zero_word, NULL);
	if (choice_at(option, 0).name) {
		struct choice choice;
		for (size_t i = 0; (choice = choice_at(option, i)).name; i++)
			offer(c, choice.name, choice.help);
	} else if (option->kind == VALUE_NONE) {
		offer_spelled_out(c, option->role == ROLE_OPTION ? "true|false" : "");
	} else if (strcmp(option->value_name, "DIR") == 0) {
		print_kind(c, "folders");
	} else if (strcmp(option->value_name, "FILE") == 0) {
		print_kind(c, "files");
	} else {
		offer_spelled_out(c, option->value_name);
	}
}

static void offer_knobs(struct completion *c, enum option_role role)
{
	size_t length = strcspn(c->rest, "=");
	if (!c->rest[length]) {
		for (size_t i = 0; i < OPTIONS_WITH_EFFECT; i++) {
			if (option_table[i].role == role)
				offer_joined(c, option_table[i].name, "=", option_table[i].help);
		}
		return;
	}
	scoped_free char *name = xstrndup(c->rest, length);
	const struct option_spec *knob = option_named(role, name);
	c->rest += length + 1;
	if (knob == &option_table[KNOB_EVENT_CONFIG])
		offer_events(c);
	else if (knob)
		offer_by_kind(c, knob);
}

static void offer_values(struct completion *c, const struct option_spec *option)
{
	switch (option_index(option)) {
	case ACTION_EVENT_LIST:
	case OPTION_EVENT:
		offer_events(c);
		break;
	case OPTION_RESULT_DIR:
		if (action_is(c, ACTION_COLLECT) || action_is(c, ACTION_IMPORT))
			print_kind(c, "folders"); // these make a new one
		else
			offer_results(c);
		break;
	case OPTION_TARGET_PID:
	case OPTION_TARGET_PROCESS:
		offer_processes(c, option_index(option) == OPTION_TARGET_PROCESS);
		break;
	case OPTION_KNOB:
	case OPTION_REPORT_KNOB:
		offer_knobs(c, option_index(option) == OPTION_KNOB ? ROLE_KNOB : ROLE_REPORT_KNOB);
		break;
	case OPTION_GROUP_BY:
		keep_through_last(c, ',');
		offer_keys(c, "");
		break;
	case OPTION_FILTER:
		offer_keys(c, "=");
		break;
	default:
		offer_by_kind(c, option);
	}
}

// NULL if the word names no option. Unlike the parser, completion goes on after a mistake.
static const struct option_spec *option_in(const char *word)
{
	if (word[0] != '-')
		return NULL;
	const struct option_spec *option;
	bool negated;
	scoped_error struct error *unknown = option_find_in_word(word, &option, &negated);
	return unknown ? NULL : option;
}

static void note_value(struct completion *c, const struct option_spec *option, const char *value)
{
	if (option == &option_table[OPTION_USER_DATA_DIR])
		c->user_data_dir = value;
	c->awaiting_value = NULL;
}

static void note_option(struct completion *c, const struct option_spec *option, const char *word)
{
	size_t id = option_index(option);
	if (id == ACTION_HELP)
		c->asks_for_help = true;
	else if (option->role == ROLE_ACTION)
		c->action = &option_table[id == ACTION_COLLECT_WITH ? ACTION_COLLECT : id];
	c->awaiting_value = option->kind == VALUE_NONE ? NULL : option;
	const char *equals = strchr(word, '=');
	if (equals)
		note_value(c, option, equals + 1);
}

// Reads up to the last word, or to the first that belongs to no option, which it returns.
static char *const *read_options(struct completion *c, char *const *words)
{
	for (; words[1]; words++) {
		const struct option_spec *option = option_in(*words);
		if (option)
			note_option(c, option, *words);
		else if (c->awaiting_value && strcmp(*words, "--") != 0)
			note_value(c, c->awaiting_value, *words);
		else if (**words != '-' || strcmp(*words, "--") == 0)
			break;
	}
	return words;
}

void complete_words(char *const *words)
{
	if (!*words)
		return;
	struct completion c = {0};
	char *const *next = read_options(&c, words), *const *last = next;
	while (last[1])
		last++;
	c.word = c.rest = *last;
	if (has_control_character(c.word))
		return;
	bool runs_program = !c.asks_for_help && (!c.action || action_is(&c, ACTION_COLLECT));
	const struct option_spec *option = option_in(c.word);

	if (next != last) {
		const struct option_spec *topic = option_named(ROLE_ACTION, *next);
		if (runs_program)
			printf("program\t%td\n", next - words + (strcmp(*next, "--") == 0));
		else if (c.asks_for_help && topic && next + 1 == last)
			offer_values(&c, topic);
	} else if (option && strchr(c.word, '=')) {
		c.rest = strchr(c.word, '=') + 1;
		offer_values(&c, option);
	} else if (c.awaiting_value && *c.word != '-') {
		offer_values(&c, c.awaiting_value);
	} else if (c.asks_for_help && *c.word != '-') {
		offer_actions(&c, "");
	} else if (runs_program && *c.word != '-' && (*c.word || c.action)) {
		printf("program\t%td\n", last - words);
	} else {
		offer_options(&c);
	}
}
