// The actions that read results: -report and -export.
#include "cli/report.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "cli/actions.h"
#include "cli/common/messages.h"
#include "cli/report_options.h"
#include "cli/results.h"
#include "finalize/found_code.h"
#include "present/export/export.h"
#include "present/report/advice.h"
#include "present/serve/html_summary.h"
#include <errno.h>

// The results that were named, and where to write about them.
struct report_files {
	struct result_folder folders[MOST_COMPARED];
	struct profile profiles[MOST_COMPARED];
	struct report_input inputs[MOST_COMPARED];
	const char *output_path; // NULL for standard output
	FILE *out;
};

#define REPORT_FILES_INIT                                                                          \
	((struct report_files){.folders = {{.fd = -1}, {.fd = -1}}, .out = stdout})

static void report_files_deinit(struct report_files *files)
{
	for (size_t i = 0; i < MOST_COMPARED; i++) {
		result_folder_deinit(&files->folders[i]);
		profile_deinit(&files->profiles[i]);
	}
	if (files->out && files->out != stdout)
		fclose(files->out);
}

static struct report_input input_of(const struct result_folder *folder,
				    const struct profile *profile)
{
	return (struct report_input){profile, folder->path, result_folder_bytes(folder)};
}

// `mistake` is what is wrong with the request without its results. It is taken. A result may have a
// key or a column that no analysis here declares, so the mistake counts only if one cannot be read.
static struct error *report_files_open(struct report_files *files,
				       const struct arguments *arguments,
				       struct report_request *request, struct error *mistake)
{
	struct finalize_options options = finalizing_of(arguments);
	for (size_t i = 0; i < MIN(count_results(arguments), MOST_COMPARED); i++) {
		struct result_folder *folder = &files->folders[i];
		struct error *err =
			open_named_result(arguments, i, folder)
				?: finalize_if_needed(folder, &options, &files->profiles[i]);
		if (err) {
			error_free(mistake ? err : NULL);
			return mistake ?: err;
		}
		files->inputs[i] = input_of(folder, &files->profiles[i]);
		files->inputs[i].code_finder = code_finder_of(&options);
	}
	error_free(mistake);
	return report_request_resolve(request, files->inputs);
}

// This comes last, so that a mistyped result does not cost the user an earlier report.
static struct error *report_files_open_output(struct report_files *files,
					      const struct arguments *arguments)
{
	const char *path = files->output_path = argument_text(arguments, OPTION_REPORT_OUTPUT);
	if (!path)
		return NULL;
	TRY(result_check_output(path));
	if (!(files->out = fopen(path, "we")))
		return error_with_hint(
			error_from_errno(errno, "cannot write %s", path),
			"give -report-output a file in a folder that you may write to");
	return NULL;
}

// On NFS, a full disk may show only now.
static struct error *report_files_finish(struct report_files *files)
{
	if (files->output_path && fclose(take_pointer(&files->out)))
		return error_from_errno(errno, "cannot write %s", files->output_path);
	return NULL;
}

static void list_columns(const struct table *table)
{
	vec_for_each(column, &table->columns) {
		if (!(column->flags & IS_EXTRA))
			puts(column->name);
	}
}

struct error *action_report(const struct arguments *arguments)
{
	scoped(report_request) struct report_request request = {0};
	TRY(request_of_arguments(arguments, &request));
	if (answer_questions(arguments, &request, stdout))
		return NULL;

	scoped(report_files) struct report_files files = REPORT_FILES_INIT;
	scoped(report) struct report report = {0};
	bool lists_columns = report_request_asks_for_columns(&request);
	bool needs_result = request.options.event || request.options.type->has_every_event;
	struct error *mistake = report_request_resolve(&request, NULL);
	if (!mistake && !needs_result)
		mistake = report_prepare(&report, &request.options, NULL);
	if (mistake || needs_result || !lists_columns) {
		report_deinit(&report);
		report = (struct report){0};
		TRY(report_files_open(&files, arguments, &request, mistake));
		TRY(report_prepare(&report, &request.options, files.inputs));
	}
	if (lists_columns) {
		list_columns(&report.table);
		return NULL;
	}
	TRY(report_files_open_output(&files, arguments));
	bool is_html = argument_choice(arguments, OPTION_FORMAT) == FORMAT_CHOICE_HTML;
	TRY(is_html ? html_summary_write(&request.options, files.inputs, files.out)
		    : report_write(&report, files.out));
	return report_files_finish(&files);
}

struct error *action_export(const struct arguments *arguments)
{
	const char *name = argument_text(arguments, ACTION_EXPORT);
	const struct exporter *exporter;
	scoped(report_request) struct report_request request = {0};
	TRY(exporter_find(name, &exporter));
	TRY(request_of_arguments(arguments, &request));
	if (answer_questions(arguments, &request, stdout))
		return NULL;

	struct query *query = &request.options.query;
	scoped(report_files) struct report_files files = REPORT_FILES_INIT;
	scoped(answer) struct answer answer = {0};
	if (exporter->is_binary && !argument_given(arguments, OPTION_REPORT_OUTPUT) &&
	    isatty(STDOUT_FILENO))
		return error_with_hint(error_usage("%s is a binary format", exporter->name),
				       "send it to a file with -report-output FILE or '> FILE'");
	TRY(report_files_open(&files, arguments, &request,
			      report_request_resolve(&request, NULL) ?: exporter->prepare(query)));
	TRY(exporter->prepare(query));
	TRY(report_files_open_output(&files, arguments));
	TRY(query_run(request.options.catalogs[0], query, &answer));
	TRY(exporter->write(query, &answer, files.out));
	TRY(report_flush(files.out));
	TRY(advise(&request.options, files.inputs, &answer));
	return report_files_finish(&files);
}

struct error *report_after_collection(const struct arguments *arguments,
				      const struct result_folder *folder,
				      const struct profile *profile)
{
	scoped(report_request) struct report_request request = {
		{&summary_report, .style = style_of_standard_output(), .input_count = 1,
		 .listener = &messages_listener}};
	struct report_input input = input_of(folder, profile);
	TRY(report_request_resolve(&request, &input));
	if (argument_flag(arguments, OPTION_SUMMARY)) {
		scoped(report) struct report report = {0};
		TRY(report_prepare(&report, &request.options, &input));
		return report_write(&report, stdout);
	}
	scoped(answer) struct answer answer = {0};
	TRY(query_run(request.options.catalogs[0], &request.options.query, &answer));
	return advise(&request.options, &input, &answer);
}
