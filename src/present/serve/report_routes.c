#include "present/serve/report_routes.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/mode_names.h"
#include "base/text.h"
#include "present/report/request.h"
#include "present/serve/flame.h"
#include "present/serve/grid.h"

#include <limits.h>

enum { USUAL_ROWS = 200, MOST_ROWS = 50000, USUAL_FLAME_WIDTH = 1000, WIDEST_FLAME = 20000 };

// None of these names a file.
static const char *const report_parameters[] = {
	"group-by",	   "filter",	  "time-filter", "column",	  "sort-asc", "sort-desc",
	"call-stack-mode", "inline-mode", "loop-mode",	 "source-object", "limit",    "event",
};
static const char *const page_parameters[] = {
	"report",  "result",  "rows",	"search", "open",  "closed",
	"callers", "callees", "metric", "zoom",	  "width",
};

// A report that a call asks for.
struct asked_report {
	struct report_request request;
	struct report_input inputs[MOST_COMPARED];
	struct intern_pool strings;
	struct buffer command; // that prints the same figures; the page shows it
};

static void asked_report_deinit(struct asked_report *asked)
{
	report_request_deinit(&asked->request);
	intern_pool_deinit(&asked->strings);
	buffer_deinit(&asked->command);
}

static void spell_option(struct buffer *command, const char *name, const char *value)
{
	// Such a value could pass for the next option.
	scoped_free char *joined = *value == '-' ? xasprintf("-%s=%s", name, value) : NULL;
	scoped_free char *quoted = shell_quote(joined ?: value);
	if (!joined)
		buffer_printf(command, " -%s", name);
	buffer_printf(command, " %s", quoted);
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (strcmp(name, names[i]) == 0)
			return true;
	}
	return false;
}

static struct error *refuse_question(void)
{
	return error_usage("'?' lists choices on the command line only");
}

static struct error *read_parameter(struct asked_report *asked, const char *name, const char *text)
{
	static const char *const stack_modes[] = {STACK_MODE_NAMES, NULL};
	static const char *const loop_modes[] = {LOOP_MODE_NAMES, NULL};
	static const struct number_range limits = {"ROWS", 1, INT_MAX, true};
	struct report_request *request = &asked->request;
	struct view_modes *modes = &request->options.query.modes;
	struct words *list = names_equal(name, "group-by")    ? &request->keys
			     : names_equal(name, "column")    ? &request->columns
			     : names_equal(name, "sort-asc")  ? &request->ascending
			     : names_equal(name, "sort-desc") ? &request->descending
							      : NULL;
	scoped_free char *option = xasprintf("-%s", name);
	const char *word = intern_trimmed(&asked->strings, text, strlen(text));
	double number = 0;
	TRY(refuse_empty_value(option, text, list));
	if (names_equal(name, "event")) {
		request->options.event = text;
	} else if (is_question(text)) {
		return refuse_question();
	} else if (list) {
		split_list(&asked->strings, text, list);
		request->sorts_descending_first |=
			request->descending.count && !request->ascending.count;
	} else if (names_equal(name, "filter")) {
		vec_push(&request->filters, text);
	} else if (names_equal(name, "time-filter")) {
		request->time_filter = text;
	} else if (names_equal(name, "source-object")) {
		request->source_object = text;
	} else if (names_equal(name, "call-stack-mode")) {
		TRY(read_choice(option, word, stack_modes, &number));
		modes->stacks = (enum stack_mode)number;
	} else if (names_equal(name, "loop-mode")) {
		TRY(read_choice(option, word, loop_modes, &number));
		modes->loops = (enum loop_mode)number;
	} else if (names_equal(name, "inline-mode")) {
		TRY(read_switch(option, word, &number));
		modes->hide_inlined = number == 0;
	} else if (names_equal(name, "limit")) {
		TRY(read_in_range(option, word, limits, &number));
		request->options.limit = (size_t)number;
	}
	return NULL;
}

// Fills the request from the call's parameters, and resolves it. Adds the command to `out`.
static struct error *read_call(const struct api_call *call, const struct report_type *type,
			       struct asked_report *asked, json_t *out)
{
	struct report_options *options = &asked->request.options;
	*options = *call->host->defaults;
	options->type = type;
	options->style = (struct table_style){&text_format, .width = WIDTH_WITHOUT_TERMINAL};
	options->input_count = call->result_count;
	options->listener = NULL;
	buffer_printf(&asked->command, "kelvin -report %s", type->name);
	for (size_t i = 0; i < call->result_count; i++) {
		asked->inputs[i] = call->results[i]->input;
		spell_option(&asked->command, "r", call->results[i]->folder->path);
	}
	vec_for_each(parameter, &call->request->parameters) {
		const char *name = parameter->name;
		if (is_among(name, page_parameters, COUNT_OF(page_parameters)))
			continue;
		if (!is_among(name, report_parameters, COUNT_OF(report_parameters)))
			return error_unknown_name("parameter", name, report_parameters,
						  COUNT_OF(report_parameters));
		TRY(read_parameter(asked, name, parameter->value));
		spell_option(&asked->command, name, parameter->value);
	}
	if (report_request_asks_for_keys(&asked->request) ||
	    report_request_asks_for_columns(&asked->request))
		return refuse_question();
	buffer_printf(&asked->command, "%s", call->host->spelled_defaults);
	set(out, "command", encode_text(buffer_text(&asked->command)));
	return report_request_resolve(&asked->request, asked->inputs);
}

static const char *search_of(const struct http_request *request)
{
	const char *search = request_text(request, "search");
	return search && *search ? search : NULL;
}

struct error *answer_report(const struct api_call *call, json_t *out)
{
	const struct http_request *request = call->request;
	const struct report_type *type;
	scoped(asked_report) struct asked_report asked = {0};
	const char *name = request_text(request, "report") ?: hotspots_report.name;
	TRY(refuse_empty_value("-report", name, false));
	if (is_question(name))
		return refuse_question();
	TRY(report_type_find(name, &type));
	TRY(read_call(call, type, &asked, out));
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
	struct error *err = grid_make(asked.request.options, asked.inputs, &wishes, out);
	map_deinit(&wishes.open_by_row);
	return err;
}

struct error *answer_flame(const struct api_call *call, json_t *out)
{
	const struct http_request *request = call->request;
	scoped(asked_report) struct asked_report asked = {0};
	TRY(read_call(call, &top_down_report, &asked, out));
	struct flame_wishes wishes = {request_text(request, "metric"), search_of(request),
				      row_id_parse(request_text(request, "zoom")),
				      USUAL_FLAME_WIDTH};
	TRY(request_number(request, "width", 1, WIDEST_FLAME, &wishes.width));
	return flame_make(asked.request.options, asked.inputs, &wishes, out);
}
