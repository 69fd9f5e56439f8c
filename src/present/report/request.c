#include "present/report/request.h"

#include "base/cleanup.h"
#include "present/report/lead.h"

static void forget_resolution(struct report_request *request)
{
	struct query *query = &request->options.query;
	filters_deinit(&query->filters);
	*query = (struct query){.modes = query->modes};
	vec_deinit(&request->sort_keys);
	free(take_pointer(&request->function));
	for (size_t i = 0; i < MOST_COMPARED; i++) {
		catalog_deinit(&request->own_catalogs[i]);
		request->options.catalogs[i] = NULL;
	}
	profile_deinit(&request->blank);
}

void report_request_deinit(struct report_request *request)
{
	forget_resolution(request);
	vec_deinit(&request->keys);
	vec_deinit(&request->filters);
	vec_deinit(&request->columns);
	vec_deinit(&request->ascending);
	vec_deinit(&request->descending);
}

static bool has_question(const struct words *words)
{
	vec_for_each(word, words) {
		if (is_question(*word))
			return true;
	}
	return false;
}

bool report_request_asks_for_columns(const struct report_request *request)
{
	return has_question(&request->columns) || has_question(&request->ascending) ||
	       has_question(&request->descending);
}

bool report_request_asks_for_keys(const struct report_request *request)
{
	return has_question(&request->keys) || has_question(&request->filters);
}

// The one place where the keys that users type become dimensions.
static struct error *resolve_keys(struct report_request *request)
{
	struct query *query = &request->options.query;
	vec_for_each(key, &request->keys) {
		const struct dimension *dimension;
		TRY(catalog_find_key(request->options.catalogs[0], *key, &dimension));
		grouping_add(&query->grouping, dimension);
	}
	vec_for_each(filter, &request->filters)
		TRY(filters_add(&query->filters, request->options.catalogs[0], *filter));
	return request->time_filter ? filters_set_time(&query->filters, request->time_filter)
				    : NULL;
}

static void resolve_columns(struct report_request *request)
{
	bool descending = request->sorts_descending_first;
	for (int pass = 0; pass < 2; pass++, descending = !descending) {
		const struct words *columns =
			descending ? &request->descending : &request->ascending;
		vec_for_each(column, columns)
			vec_push(&request->sort_keys, (struct sort_key){*column, descending});
	}
	struct table_style *style = &request->options.style;
	style->columns = request->columns.items;
	style->column_count = request->columns.count;
	style->sort_keys = request->sort_keys.items;
	style->sort_key_count = request->sort_keys.count;
}

static struct error *resolve_source_object(struct report_request *request)
{
	const char *typed = request->source_object;
	scoped(filters) struct filters parsed = {0};
	scoped_error struct error *err = filters_add(&parsed, request->options.catalogs[0], typed);
	if (err || !parsed.list.count || parsed.list.items->excludes ||
	    parsed.list.items->dimension != &dimensions[DIMENSION_FUNCTION])
		return error_with_hint(error_usage("-source-object cannot show '%s'", typed),
				       "name a function, as in '-source-object function=main'");
	request->options.function = request->function = take_pointer(&parsed.list.items->value);
	return NULL;
}

static void warn_of_fixed_headers(const struct report_options *options)
{
	if (options->type && options->type->has_fixed_layout &&
	    options->style.format == &text_format && !leads_with_cpu_time(options->catalogs[0]))
		tell(options->listener, MESSAGE_WARNING,
		     "the layout of %s is fixed, so its CPU Time columns hold %s",
		     options->type->name, options->catalogs[0]->lead->sum);
}

static struct error *resolve_catalogs(struct report_request *request,
				      const struct report_input *inputs)
{
	struct report_options options = request->options;
	size_t count = inputs ? options.input_count : 1;
	struct report_input blank = {&request->blank};
	if (!inputs) {
		profile_of_all_analyses(&request->blank);
		options.event = NULL;
		options.listener = NULL;
	}
	// Source is of the result's purpose, even where the report is of time.
	options.function = request->source_object;
	for (size_t i = 0; i < count; i++) {
		const struct report_input *input = inputs ? &inputs[i] : &blank;
		const struct stream *lead;
		TRY(choose_lead(&options, input, &lead));
		bool is_at_hand = input->catalog && input->catalog->lead == lead;
		if (!is_at_hand)
			catalog_init(&request->own_catalogs[i], input->profile, lead);
		request->options.catalogs[i] =
			is_at_hand ? input->catalog : &request->own_catalogs[i];
		// A second result is measured as the first was.
		options.event = lead_name(input->profile, lead);
	}
	if (inputs)
		warn_of_fixed_headers(&request->options);
	return NULL;
}

struct error *report_request_resolve(struct report_request *request,
				     const struct report_input *inputs)
{
	forget_resolution(request);
	if (request->options.input_count > MOST_COMPARED)
		return error_with_hint(
			error_usage("cannot compare %zu results", request->options.input_count),
			"give -r twice, and compare two at a time");
	if (!report_request_asks_for_columns(request))
		resolve_columns(request);
	TRY(resolve_catalogs(request, inputs));
	TRY(resolve_keys(request));
	return request->source_object ? resolve_source_object(request) : NULL;
}
