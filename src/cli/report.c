// The actions that read results: -report and -export.
#include "cli/report.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "cli/actions.h"
#include "cli/messages.h"
#include "cli/report_options.h"
#include "cli/results.h"
#include "present/export/export.h"
#include "present/report/advice.h"
#include "present/report/measure.h"
#include "present/serve/html_summary.h"
#include "store/result/events.h"

#include <errno.h>

// The results that were named, and where to write about them.
struct reading {
	struct result_folder folders[MOST_COMPARED];
	struct profile profiles[MOST_COMPARED];
	struct profile measured[MOST_COMPARED]; // borrowed from those, for an event
	struct report_input inputs[MOST_COMPARED];
	const char *output_path; // NULL for standard output
	FILE *out;
};

#define READING_INIT ((struct reading){.folders = {{.fd = -1}, {.fd = -1}}, .out = stdout})

static void reading_deinit(struct reading *reading)
{
	for (size_t i = 0; i < MOST_COMPARED; i++) {
		result_folder_deinit(&reading->folders[i]);
		profile_deinit(&reading->profiles[i]);
	}
	if (reading->out && reading->out != stdout)
		fclose(reading->out);
}

static struct report_input input_of(const struct result_folder *folder,
				    const struct profile *profile)
{
	return (struct report_input){profile, folder->path, result_folder_bytes(folder)};
}

static struct error *reading_open(struct reading *reading, const struct arguments *arguments,
				  struct report_options *report)
{
	struct finalize_options options = finalizing_for_reports(arguments);
	for (size_t i = 0; i < count_results(arguments); i++) {
		struct result_folder *folder = &reading->folders[i];
		TRY(open_named_result(arguments, i, folder));
		TRY(finalize_if_needed(folder, &options, &reading->profiles[i]));
		reading->inputs[i] = input_of(folder, &reading->profiles[i]);
		TRY(measure_input(report, &reading->inputs[i], &reading->measured[i]));
	}
	return NULL;
}

// This comes last, so that a mistyped result does not cost the user an earlier report.
static struct error *reading_open_output(struct reading *reading, const struct arguments *arguments)
{
	const char *path = reading->output_path = argument_text(arguments, OPTION_REPORT_OUTPUT);
	if (!path)
		return NULL;
	TRY(result_check_output(path));
	if (!(reading->out = fopen(path, "we")))
		return error_with_hint(
			error_from_errno(errno, "cannot write %s", path),
			"give -report-output a file in a folder that you may write to");
	return NULL;
}

// On NFS, a full disk may show only now.
static struct error *reading_finish(struct reading *reading)
{
	if (reading->output_path && fclose(take_pointer(&reading->out)))
		return error_from_errno(errno, "cannot write %s", reading->output_path);
	return NULL;
}

static void list_columns(const struct table *table)
{
	vec_for_each(column, &table->columns) {
		if (!(column->flags & IS_EXTRA))
			puts(column->name);
	}
}

struct error *action_report(const struct arguments *arguments, int *exit_code)
{
	(void)exit_code;
	scoped(report_request) struct report_request request = {0};
	TRY(request_read_report(&request, arguments));
	if (request.is_answered)
		return NULL;

	scoped(reading) struct reading reading = READING_INIT;
	scoped(report) struct report report = {0};
	// A mistake is told before the results are read, unless the columns depend on them.
	bool needs_result = columns_need_result(&request.options);
	if (!needs_result)
		TRY(report_prepare(&report, &request.options));
	if (needs_result || !request.lists_columns) {
		TRY(reading_open(&reading, arguments, &request.options));
		report_deinit(&report);
		TRY(report_prepare_for(&report, &request.options, reading.inputs));
	}
	if (request.lists_columns) {
		list_columns(&report.table);
		return NULL;
	}
	TRY(reading_open_output(&reading, arguments));
	TRY(request.is_html ? html_summary_write(&request.options, reading.inputs, reading.out)
			    : report_write(&report, reading.inputs, reading.out));
	return reading_finish(&reading);
}

struct error *action_export(const struct arguments *arguments, int *exit_code)
{
	(void)exit_code;
	const char *name = argument_text(arguments, ACTION_EXPORT);
	const struct exporter *exporter;
	scoped(report_request) struct report_request request = {0};
	TRY(exporter_find(name, &exporter));
	TRY(request_read_query(&request, arguments));
	if (request.is_answered)
		return NULL;

	struct query *query = &request.options.query;
	scoped(reading) struct reading reading = READING_INIT;
	scoped(answer) struct answer answer = {0};
	if (exporter->is_binary && !argument_given(arguments, OPTION_REPORT_OUTPUT) &&
	    isatty(STDOUT_FILENO))
		return error_with_hint(error_usage("%s is a binary format", exporter->name),
				       "send it to a file with -report-output FILE or '> FILE'");
	TRY(exporter->prepare(query));
	TRY(reading_open(&reading, arguments, &request.options));
	TRY(reading_open_output(&reading, arguments));
	TRY(query_run(reading.inputs->profile, query, &answer));
	TRY(exporter->write(query, &answer, reading.out));
	TRY(report_flush(reading.out));
	TRY(advise(&request.options, reading.inputs, &answer));
	return reading_finish(&reading);
}

struct error *report_after_collection(const struct arguments *arguments,
				      const struct result_folder *folder,
				      const struct profile *profile)
{
	struct report_options options = {&summary_report, .style = style_of_standard_output(),
					 .input_count = 1, .listener = &messages_listener};
	struct report_input input = input_of(folder, profile);
	struct profile measured;
	TRY(measure_input(&options, &input, &measured));
	if (argument_flag(arguments, OPTION_SUMMARY)) {
		scoped(report) struct report report = {0};
		TRY(report_prepare(&report, &options));
		return report_write(&report, &input, stdout);
	}
	scoped(answer) struct answer answer = {0};
	TRY(query_run(input.profile, &options.query, &answer));
	return advise(&options, &input, &answer);
}
