#include "cli/help_types.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "cli/help_layout.h"
#include "cli/overruled.h"
#include "cli/usage.h"
#include "present/export/export.h"
#include "present/report/request.h"

#define CHOICE_OF(type) ((type) ? (struct choice){(type)->name, (type)->help} : (struct choice){0})

struct choice choice_at(const struct option_spec *option, size_t index)
{
	switch (option_index(option)) {
	case ACTION_COLLECT:
		return CHOICE_OF(collect_type_at(index));
	case ACTION_REPORT:
		return CHOICE_OF(report_type_at(index));
	case ACTION_EXPORT:
		return CHOICE_OF(exporters[index]);
	}
	if (!option->choices || !option->choices[index] ||
	    (option->lacks && index == option->supported_choices))
		return (struct choice){0};
	return (struct choice){option->choices[index],
			       option->choice_help ? option->choice_help[index] : NULL};
}

static struct error *describe_analysis(const char *name)
{
	const struct collect_type *analysis;
	TRY(collect_type_find(name, &analysis));
	const struct collect_type *base = collect_type_base(analysis);
	printf("Usage: kelvin -collect %s [OPTIONS] [[--] PROGRAM ...]\n\n", analysis->name);
	print_paragraph(analysis->help);
	if (base != analysis)
		print_paragraph(base->help);
	printf("Its results are named r000%s, r001%s and so on.\n\nKnobs:\n", analysis->suffix,
	       analysis->suffix);
	for (enum option_id id = 0; id < OPTIONS_WITH_EFFECT; id++) {
		if (option_table[id].role == ROLE_KNOB && knob_tunes_analysis(id, analysis))
			print_option(&option_table[id]);
	}
	puts("\nTo read its result:");
	for (size_t i = 0; i < MOST_NEXT_STEPS && base->next_steps[i]; i++)
		printf("  kelvin -report %s\n", base->next_steps[i]);
	puts("\n'kelvin -help collect' lists the options, which all analyses share.");
	return NULL;
}

// Those of hw-events are its result's.
static void print_columns(const struct report_type *type)
{
	scoped(report_request) struct report_request request = {
		{type, .style = {&csv_format}, .input_count = 1}};
	scoped(report) struct report report = {0};
	scoped_error struct error *needs_result =
		report_request_resolve(&request, NULL)
			?: report_prepare(&report, &request.options, NULL);
	if (needs_result) {
		puts("\nIts columns depend on the result; -column '?' lists them.");
		return;
	}
	puts("\nColumns, if the result has their data:");
	vec_for_each(column, &report.table.columns)
		printf("  %s\n", column->name);
}

static struct error *describe_report(const char *name)
{
	const struct report_type *report;
	TRY(report_type_find(name, &report));
	printf("Usage: kelvin -report %s [OPTIONS]\n\n", report->name);
	scoped_free char *sentence = xasprintf("%s.", report->help);
	print_paragraph(sentence);
	print_columns(report);
	puts("\nOptions:");
	for (enum option_id id = 0; id < OPTIONS_WITH_EFFECT; id++) {
		const struct option_spec *option = &option_table[id];
		if ((option_belongs_to(option, ACTION_REPORT) ||
		     option->role == ROLE_REPORT_KNOB) &&
		    option_tunes_report(id, report))
			print_option(option);
	}
	return NULL;
}

static struct error *describe_export(const char *name)
{
	const struct exporter *exporter;
	TRY(exporter_find(name, &exporter));
	printf("Usage: kelvin -export %s [OPTIONS]\n\n", exporter->name);
	scoped_free char *sentence = xasprintf("%s.", exporter->help);
	print_paragraph(sentence);
	print_options_of(ACTION_EXPORT);
	return NULL;
}

static struct error *describe_command(const char *name)
{
	const struct option_spec *action = &option_table[ACTION_COMMAND];
	size_t i = 0;
	while (action->choices[i] && !names_equal(name, action->choices[i]))
		i++;
	if (!action->choices[i])
		return error_unknown_name("command", name, action->choices, i);
	printf("Usage: kelvin -command %s [OPTIONS]\n\n", action->choices[i]);
	print_paragraph(action->choice_help[i]);
	print_options_of(ACTION_COMMAND);
	return NULL;
}

static struct error *(*const describers[])(const char *name) = {
	[ACTION_COLLECT] = describe_analysis,
	[ACTION_COMMAND] = describe_command,
	[ACTION_REPORT] = describe_report,
	[ACTION_EXPORT] = describe_export,
};

bool action_has_types(enum option_id action)
{
	return action < COUNT_OF(describers) && describers[action];
}

bool find_action_of_type(const char *name, enum option_id *action)
{
	const struct collect_type *analysis;
	const struct report_type *report;
	const struct exporter *exporter;
	scoped_error struct error *no_analysis = collect_type_find(name, &analysis);
	scoped_error struct error *no_report = report_type_find(name, &report);
	scoped_error struct error *no_format = exporter_find(name, &exporter);
	*action = !no_analysis ? ACTION_COLLECT : !no_report ? ACTION_REPORT : ACTION_EXPORT;
	return !no_analysis || !no_report || !no_format;
}

struct error *describe_type(enum option_id action, const char *name)
{
	return describers[action](name);
}
