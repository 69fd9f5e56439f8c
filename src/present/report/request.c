#include "present/report/request.h"

#include "base/cleanup.h"
#include "present/report/measure.h"

#include <assert.h>

static void forget_resolution(struct report_request *request)
{
	struct query *query = &request->options.query;
	filters_deinit(&query->filters);
	*query = (struct query){.modes = query->modes};
	vec_deinit(&request->sort_keys);
	free(take_pointer(&request->function));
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
		TRY(dimension_find(*key, &dimension));
		grouping_add(&query->grouping, dimension);
	}
	vec_for_each(filter, &request->filters)
		TRY(filters_add(&query->filters, *filter));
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
	scoped_error struct error *err = filters_add(&parsed, typed);
	if (err || !parsed.list.count || parsed.list.items->excludes ||
	    parsed.list.items->dimension != &dimensions[DIMENSION_FUNCTION])
		return error_with_hint(error_usage("-source-object cannot show '%s'", typed),
				       "name a function, as in '-source-object function=main'");
	request->options.function = request->function = take_pointer(&parsed.list.items->value);
	return NULL;
}

struct error *report_request_resolve(struct report_request *request, struct report_input *inputs)
{
	assert(request->options.input_count <= MOST_COMPARED);
	forget_resolution(request);
	TRY(resolve_keys(request));
	if (!report_request_asks_for_columns(request))
		resolve_columns(request);
	if (request->source_object)
		TRY(resolve_source_object(request));
	for (size_t i = 0; inputs && i < request->options.input_count; i++)
		TRY(measure_input(&request->options, &inputs[i], &request->measured[i]));
	return NULL;
}
