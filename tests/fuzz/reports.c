#include "reports.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "cli/report_options.h"
#include "finalize/found_code.h"
#include "present/export/export.h"
#include "present/serve/html_summary.h"
#include "present/serve/routes.h"
#include "scratch.h"
#include "store/result/store.h"
#include "targets.h"

#include <fcntl.h>
#include <jansson.h>
#include <sys/file.h>

static const char *const command_lines[] = {
	"-report summary",
	"-report summary -format html",
	"-report hotspots -loop-mode loop-and-function -group-by function,source-line,basic-block",
	"-report hotspots -group-by thread,cpuid,mark,task,frame,rank -format csv",
	"-report hotspots -group-by sync-object,region,module,address -format json",
	"-report hotspots -time-filter 0.001:2 -filter module!=x -call-stack-mode user-only",
	"-report hotspots -source-object function=main",
	"-report hotspots -source-object function=main -group-by address",
	"-report hotspots -r a -r b",
	"-report top-down -loop-mode loop-only",
	"-report callstacks -inline-mode off",
	"-report gprof-cc",
	"-report tasks",
	"-report frames",
	"-report regions",
	"-report hw-events",
	"-export folded",
	"-export pprof",
	"-export perfetto",
	"-export callgrind",
};

static FILE *nowhere(void)
{
	static FILE *file;
	return file = file ?: fopen("/dev/null", "we");
}

static struct error *run_export(const char *name, struct report_options *options)
{
	const struct exporter *exporter;
	scoped(answer) struct answer answer = {0};
	TRY(exporter_find(name, &exporter));
	TRY(exporter->prepare(&options->query));
	TRY(query_run(options->catalogs[0], &options->query, &answer));
	return exporter->write(&options->query, &answer, nowhere());
}

struct error *run_reading_action(const struct arguments *arguments, const struct profile *profile)
{
	scoped(report_request) struct report_request request = {0};
	struct report_input inputs[MOST_COMPARED] = {{profile, "a"}, {profile, "b"}};
	inputs->code_finder = code_finder_of(&(struct finalize_options){0});
	TRY(request_of_arguments(arguments, &request));
	if (answer_questions(arguments, &request, nowhere()))
		return NULL;
	request.options.listener = NULL;
	TRY(report_request_resolve(&request, inputs));
	if (arguments->action == ACTION_EXPORT)
		return run_export(argument_text(arguments, ACTION_EXPORT), &request.options);
	scoped(report) struct report report = {0};
	TRY(report_prepare(&report, &request.options, inputs));
	return argument_choice(arguments, OPTION_FORMAT) == FORMAT_CHOICE_HTML
		       ? html_summary_write(&request.options, inputs, nowhere())
		       : report_write(&report, nowhere());
}

static void run_line(const char *line, const struct profile *profile)
{
	scoped_free char *words = xasprintf("kelvin %s", line);
	scoped_vec VEC(char *) argv = {0};
	for (char *rest = words; rest;)
		vec_push(&argv, strsep(&rest, " "));
	vec_push(&argv, NULL);
	scoped(arguments) struct arguments arguments = {0};
	REQUIRE(!arguments_parse(argv.items, &arguments));
	struct error *err = run_reading_action(&arguments, profile);
	// Even a good profile may lack what a report is about.
	REQUIRE(!err || !fuzz_expects_success || !strstr(err->message, "damaged"));
	error_free(err);
}

struct host {
	struct viewer_host viewer;
	struct profile *profile;
};

static struct error *hand_over(const struct viewer_host *host, const struct result_folder *folder,
			       struct profile *profile)
{
	(void)folder;
	struct profile *given = ((const struct host *)host)->profile;
	*profile = *given;
	*given = (struct profile){0};
	return NULL;
}

static bool is_never_collecting(const struct result_folder *folder)
{
	(void)folder;
	return false;
}

static json_t *ask(struct viewer *viewer, const struct http_request *request)
{
	struct http_response response = viewer_handle(viewer, request);
	scoped_free char *body = response.body;
	json_t *answer = json_loads(body, JSON_DECODE_INT_AS_REAL, NULL);
	REQUIRE(answer);
	return answer;
}

static void draw_timeline(struct viewer *viewer)
{
	json_auto_t *listing = ask(viewer, &(struct http_request){.path = "api/tracks"});
	struct http_request request = {.path = "api/timeline"};
	const json_t *tracks = json_object_get(listing, "tracks");
	for (size_t i = 0; i < json_array_size(tracks); i++) {
		const json_t *id = json_object_get(json_array_get(tracks, i), "id");
		vec_push(&request.parameters,
			 (struct http_parameter){"track", json_string_value(id)});
	}
	json_decref(ask(viewer, &request));
	vec_deinit(&request.parameters);
}

static void view(struct profile *profile)
{
	struct host host = {
		{hand_over, is_never_collecting, .defaults = &(struct report_options){0}, ""},
		profile};
	struct viewer viewer = {&host.viewer, .result_count = 1};
	if (fuzz_accepts(shown_result_init(viewer.results, viewer.host, &scratch))) {
		json_decref(ask(&viewer, &(struct http_request){.path = "api/results"}));
		json_decref(ask(&viewer, &(struct http_request){.path = "api/flame"}));
		draw_timeline(&viewer);
	}
	shown_result_deinit(viewer.results);
}

void read_profile(struct bytes input, struct profile *profile)
{
	enum { WAYS = 6 };
	for (size_t i = 0; i < COUNT_OF(command_lines); i++) {
		if (fuzz_chooses(input, i % WAYS, WAYS))
			run_line(command_lines[i], profile);
	}
	if (fuzz_chooses(input, WAYS - 1, WAYS))
		view(profile);
	profile_deinit(profile);
}

void read_scratch_trace(struct bytes input)
{
	enum { INPUTS_PER_STORED = 8 };
	scratch_remove(RESULT_DATABASE);
	// Storing takes most of the time, and is left out for a trace that seems to be growing.
	bool stores = fuzz_chooses(input, 0, INPUTS_PER_STORED);
	scoped_fd int fd = result_file_open(&scratch, RESULT_TRACE, O_RDONLY);
	if (!stores)
		flock(fd, LOCK_EX);
	struct profile profile;
	if (!fuzz_accepts(finalize_result(&scratch, &(struct finalize_options){0}, &profile)))
		return;
	if (stores) {
		uint64_t trace_bytes;
		profile_deinit(&profile);
		REQUIRE(!store_load(&scratch, &profile, &trace_bytes));
	}
	read_profile(input, &profile);
}
