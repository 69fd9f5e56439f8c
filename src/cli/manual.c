// A tool of the build: copies the manual page's scdoc source from stdin to stdout, and fills in its
// @NAME@ lines from the tables that also drive the parser.
#include "base/cleanup.h"
#include "base/macros.h"
#include "cli/common/collect_types.h"
#include "cli/usage.h"

#include <stdio.h>
#include <string.h>

static void print_escaped(const char *before, const char *text, const char *after)
{
	fputs(before, stdout);
	if (*text == '-' && !*before) // it would start a list
		putchar('\\');
	for (; *text; text++) {
		if (strchr("*_\\", *text))
			putchar('\\');
		putchar(*text);
	}
	fputs(after, stdout);
}

static void print_entry(const char *term, const char *text)
{
	print_escaped("*", term, "*\n");
	print_escaped("\t", text, "\n\n");
}

static void print_option(const struct option_spec *option)
{
	scoped_free char *synopsis = option_synopsis(option);
	print_entry(synopsis, option->help);
	for (size_t i = 0; option->choice_help && option->choices[i]; i++) {
		print_escaped("\t*", option->choices[i], "*\n");
		print_escaped("\t\t", option->choice_help[i], "\n\n");
	}
}

static void print_actions(void)
{
	for (size_t i = 0; option_table[i].role == ROLE_ACTION; i++)
		print_option(&option_table[i]);
}

static void print_types(void)
{
	for (size_t i = 0; collect_type_at(i); i++)
		print_entry(collect_type_at(i)->name, collect_type_at(i)->help);
}

static void print_options(void)
{
	for (size_t i = 0; i < OPTIONS_WITH_EFFECT; i++) {
		const struct option_spec *option = &option_table[i];
		if (option->role == ROLE_ACTION)
			continue;
		print_option(option);
		const char *joint = "\tFor ";
		for (unsigned action = 0; option->actions && action < ACTION_HELP; action++) {
			if (option_belongs_to(option, action)) {
				printf("%s*-%s*", joint, option_table[action].name);
				joint = ", ";
			}
		}
		if (*joint == ',')
			puts(".\n");
	}
}

static void print_without_effect(void)
{
	for (size_t i = OPTIONS_WITHOUT_EFFECT; i < option_count; i++) {
		const struct option_spec *option = &option_table[i];
		if (!option->lacks)
			printf("- *%s%s*\n", option_prefix(option), option->name);
	}
}

static void print_examples(void)
{
	for (size_t i = 0; i < example_count; i++) {
		print_escaped("", examples[i].purpose, ":\n\n");
		print_escaped("\t", examples[i].command, "\n\n");
	}
}

static const struct {
	const char *line;
	void (*print)(void);
} parts[] = {
	{"@ACTIONS@\n", print_actions},	  {"@TYPES@\n", print_types},
	{"@OPTIONS@\n", print_options},	  {"@WITHOUT_EFFECT@\n", print_without_effect},
	{"@EXAMPLES@\n", print_examples},
};

int main(void)
{
	scoped_free char *line = NULL;
	size_t capacity = 0;
	while (getline(&line, &capacity, stdin) > 0) {
		size_t part = 0;
		while (part < COUNT_OF(parts) && strcmp(line, parts[part].line) != 0)
			part++;
		if (part < COUNT_OF(parts))
			parts[part].print();
		else
			fputs(line, stdout);
	}
	return fflush(stdout) != 0;
}
