#include "present/serve/report_routes.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/report/measure.h"
#include "present/serve/flame.h"
#include "present/serve/grid.h"

enum { USUAL_ROWS = 200, MOST_ROWS = 50000, USUAL_FLAME_WIDTH = 1000, WIDEST_FLAME = 20000 };

// None of these names a file.
static const char *const report_options[] = {
	"group-by",	   "filter",	  "time-filter", "column",	  "sort-asc", "sort-desc",
	"call-stack-mode", "inline-mode", "loop-mode",	 "source-object", "limit",    "event",
};
static const char *const page_parameters[] = {
	"report",  "result",  "rows",	"search", "open",  "closed",
	"callers", "callees", "metric", "zoom",	  "width",
};

struct task {
	const struct call *call;
	json_t *out;
	options_user *use;
	struct report_input inputs[MOST_COMPARED];
	struct profile measured[MOST_COMPARED]; // borrowed, for an event
};

struct command {
	VEC(char *) words;
	struct intern_pool strings;
};

static void command_deinit(struct command *command)
{
	vec_deinit(&command->words);
	intern_pool_deinit(&command->strings);
}

static void add_word(struct command *command, const char *word)
{
	vec_push(&command->words, (char *)intern_string(&command->strings, word));
}

static void add_option(struct command *command, const char *name, const char *value)
{
	bool looks_like_option = *value == '-';
	scoped_free char *word =
		looks_like_option ? xasprintf("-%s=%s", name, value) : xasprintf("-%s", name);
	add_word(command, word);
	if (!looks_like_option)
		add_word(command, value);
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (strcmp(name, names[i]) == 0)
			return true;
	}
	return false;
}

static struct error *spell_command(const struct call *call, const char *report,
				   struct command *command)
{
	add_word(command, "kelvin");
	add_option(command, "report", report);
	for (size_t i = 0; i < call->result_count; i++)
		add_option(command, "r", call->results[i]->folder->path);
	vec_for_each(parameter, &call->request->parameters) {
		if (is_among(parameter->name, report_options, COUNT_OF(report_options)))
			add_option(command, parameter->name, parameter->value);
		else if (!is_among(parameter->name, page_parameters, COUNT_OF(page_parameters)))
			return error_unknown_name("parameter", parameter->name, report_options,
						  COUNT_OF(report_options));
	}
	for (char *const *word = call->host->common_words; *word; word++)
		add_word(command, *word);
	vec_push(&command->words, NULL);
	return NULL;
}

static struct error *measure_and_use(void *context, const struct report_options *parsed)
{
	struct task *task = context;
	struct report_options options = *parsed;
	options.listener = NULL;
	for (size_t i = 0; i < options.input_count; i++)
		TRY(measure_input(&options, &task->inputs[i], &task->measured[i]));
	return task->use(task, &options);
}

static struct error *run_command(const struct call *call, const char *report, options_user *use,
				 json_t *out)
{
	scoped(command) struct command command = {0};
	struct task task = {call, out, use};
	TRY(spell_command(call, report, &command));
	scoped_free char *line = shell_join((const char *const *)command.words.items);
	set(out, "command", encode_text(line));
	for (size_t i = 0; i < call->result_count; i++)
		task.inputs[i] = call->results[i]->input;
	return call->host->read_options(command.words.items, measure_and_use, &task);
}

static const char *search_of(const struct request *request)
{
	const char *search = request_text(request, "search");
	return search && *search ? search : NULL;
}

static struct error *use_for_grid(void *context, const struct report_options *options)
{
	const struct task *task = context;
	const struct request *request = task->call->request;
	double rows = USUAL_ROWS;
	TRY(request_number(request, "rows", 1, MOST_ROWS, &rows));
	struct grid_wishes wishes = {(size_t)rows, search_of(request),
				     .callers_of = row_id_parse(request_text(request, "callers")),
				     .callees_of = row_id_parse(request_text(request, "callees"))};
	vec_for_each(parameter, &request->parameters) {
		bool is_open = strcmp(parameter->name, "open") == 0;
		if (is_open || strcmp(parameter->name, "closed") == 0)
			map_put(&wishes.open_by_row, row_id_parse(parameter->value), is_open);
	}
	struct error *err = grid_make(*options, task->inputs, &wishes, task->out);
	map_deinit(&wishes.open_by_row);
	return err;
}

struct error *answer_report(const struct call *call, json_t *out)
{
	return run_command(call, request_text(call->request, "report") ?: "hotspots", use_for_grid,
			   out);
}

static struct error *use_for_flame(void *context, const struct report_options *options)
{
	const struct task *task = context;
	const struct request *request = task->call->request;
	struct flame_wishes wishes = {request_text(request, "metric"), search_of(request),
				      row_id_parse(request_text(request, "zoom")),
				      USUAL_FLAME_WIDTH};
	TRY(request_number(request, "width", 1, WIDEST_FLAME, &wishes.width));
	return flame_make(*options, task->inputs, &wishes, task->out);
}

struct error *answer_flame(const struct call *call, json_t *out)
{
	return run_command(call, top_down_report.name, use_for_flame, out);
}
