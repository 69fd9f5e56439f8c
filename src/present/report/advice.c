#include "present/report/advice.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/report/analysis.h"

#include <inttypes.h>

enum { MOST_VALUES_LISTED = 5 };

uint64_t paused_ns(const struct profile *profile)
{
	uint64_t ns = 0;
	vec_for_each(interval, &profile->intervals) {
		if (interval->type == INTERVAL_PAUSE)
			ns += interval->end_ns - interval->begin_ns;
	}
	return MIN(ns, profile->elapsed_ns);
}

bool was_imported(const struct profile *profile)
{
	return strcmp(profile_info(profile, INFO_ANALYSIS) ?: "", "import") == 0;
}

bool profile_is_snapshot(const struct profile *profile)
{
	return strcmp(profile_info(profile, INFO_ANALYSIS) ?: "", "performance-snapshot") == 0;
}

static void warn_of_losses(const struct report_options *options, const struct report_input *input)
{
	const char *partial = profile_info(input->profile, INFO_PARTIAL);
	if (partial)
		warn(options, "the result %s is partial: %s", input->path, partial);
	uint64_t lost = info_number(input->profile, INFO_LOST_SAMPLES);
	uint64_t throttles = info_number(input->profile, INFO_THROTTLES);
	scoped(buffer) struct buffer losses = {0};
	if (lost)
		buffer_printf(&losses, "%" PRIu64 " samples were lost", lost);
	if (throttles)
		buffer_printf(&losses, "%ssampling was throttled %" PRIu64 " times",
			      lost ? " and " : "", throttles);
	if (losses.size)
		warn(options, "in %s, %s; %s", input->path, buffer_text(&losses),
		     was_imported(input->profile)
			     ? "give 'perf record' a lower -F or a larger -m"
			     : "collect with a longer '-knob sampling-interval'");
	uint64_t thinned = info_number(input->profile, INFO_THINNED_SAMPLES);
	if (thinned)
		warn(options,
		     "in %s, Kelvin fell behind and left out %" PRIu64
		     " samples at random; the others weigh more, so times are right but coarser; "
		     "collect as root, or with a longer '-knob sampling-interval'",
		     input->path, thinned);
	uint64_t link_paused_ns = info_number(input->profile, INFO_LINK_PAUSED_NS);
	if (link_paused_ns)
		warn(options,
		     "in %s, the collection was paused for %.3f s because the link to the target "
		     "fell behind; collect with a longer '-knob sampling-interval', or set "
		     "KELVIN_LINK_BUFFER to more MB",
		     input->path, (double)link_paused_ns / NS_PER_SECOND);
	uint64_t unknown = info_number(input->profile, INFO_UNKNOWN_RECORDS);
	if (unknown)
		warn(options,
		     "in %s, %" PRIu64 " records come from a newer Kelvin, and were skipped in "
		     "whole or in part; run '-finalize' with a newer Kelvin to see them",
		     input->path, unknown);
	const char *parts = profile_info(input->profile, INFO_UNKNOWN_PARTS);
	if (parts)
		warn(options, "skipped in %s: %s; a newer Kelvin may be able to show them",
		     input->path, parts);
	uint64_t dropped = info_number(input->profile, INFO_DROPPED_ANNOTATIONS);
	if (dropped)
		warn(options,
		     "in %s, %" PRIu64
		     " records of tasks, frames or waits were dropped because they came too fast, "
		     "so counts are too low; leave a CPU free for Kelvin, or announce fewer",
		     input->path, dropped);
}

static void append_values(struct buffer *out, const struct filter *filter, struct rows *rows)
{
	table_sort(&(struct table){0}, rows, FROM_SELF);
	struct suggestion suggestion = {.typed = filter->value};
	scoped(buffer) struct buffer hottest = {0};
	for (size_t i = 0; i < rows->list.count; i++) {
		const struct row *row = &rows->list.items[i];
		const char *label = dimension_label(filter->dimension, row->view, &row->point);
		suggestion_offer(&suggestion, label);
		if (i < MOST_VALUES_LISTED && lead_weight(&row->costs.self))
			buffer_printf(&hottest, "%s'%.100s'", i ? ", " : "", label);
	}
	if (suggestion.nearest)
		buffer_printf(out, "did you mean '%s'? ", suggestion.nearest);
	else
		buffer_printf(out, "the hottest values are %s, and ", buffer_text(&hottest));
}

// Warns, and sets `explained`, if the filter names nothing that has time of its own.
static struct error *explain_filter(const struct report_options *options,
				    const struct report_input *input, const struct catalog *catalog,
				    const struct filter *filter, bool *explained)
{
	struct query query = {
		.modes = options->query.modes, .shape = TREE_COMPACT, .with_companions = true};
	grouping_add(&query.grouping, filter->dimension);
	scoped(answer) struct answer answer = {0};
	TRY(query_run(catalog, &query, &answer));
	scoped_vec struct rows rows = {0};
	rows_of_places(&answer, true, &rows);
	bool is_caller = false;
	vec_for_each(row, &rows.list) {
		if (!filter_names(filter, row->view, &row->point))
			continue;
		if (has_weight(&row->costs.self))
			return NULL;
		is_caller = true;
	}
	scoped(buffer) struct buffer cure = {0};
	if (is_caller) {
		buffer_printf(&cure,
			      "it only calls others, and a filter tests where the time itself "
			      "was spent; '-report top-down' shows the time under it");
	} else {
		append_values(&cure, filter, &rows);
		buffer_printf(&cure, "'-report hotspots -group-by %s' lists them all",
			      filter->dimension->name);
	}
	warn(options, "no samples in %s match the filter %s=%s: %s", input->path,
	     filter->dimension->name, filter->value, buffer_text(&cure));
	*explained = true;
	return NULL;
}

static struct error *explain_empty_answer(const struct report_options *options,
					  const struct report_input *input,
					  const struct catalog *catalog)
{
	const struct filters *filters = &options->query.filters;
	bool explained = false;
	vec_for_each(filter, &filters->list) {
		if (!filter->excludes)
			TRY(explain_filter(options, input, catalog, filter, &explained));
	}
	if (explained)
		return NULL;
	if (filters->begin_ns >= input->profile->elapsed_ns || !filters->list.count)
		warn(options,
		     "no samples in %s match the time filter: the collection lasted %.3f s, of "
		     "which %.3f s were paused; give a wider range, in seconds from its start",
		     input->path, seconds(input->profile->elapsed_ns),
		     seconds(paused_ns(input->profile)));
	else
		warn(options,
		     "no samples in %s match all the filters at once; leave one out, or see the "
		     "values with '-report hotspots -group-by %s'",
		     input->path, filters->list.items[0].dimension->name);
	return NULL;
}

// NULL unless the result lacks it. Another result's key has another id.
static const char *cure_of_key(const struct catalog *catalog, const struct dimension *key)
{
	vec_for_each(own, &catalog->keys) {
		if (strcmp((*own)->name, key->name) == 0)
			return catalog->cure_of_key[(*own)->id];
	}
	return SAME_OPTIONS;
}

// Returns whether the query has a key that the collection did not record.
static bool warn_of_unrecorded_key(const struct report_options *options,
				   const struct report_input *input, const struct catalog *catalog)
{
	const struct query *query = &options->query;
	const struct dimension *key = NULL;
	for (size_t i = 0; i < query->grouping.count; i++)
		key = cure_of_key(catalog, query->grouping.by[i]) ? query->grouping.by[i] : key;
	vec_for_each(filter, &query->filters.list)
		key = cure_of_key(catalog, filter->dimension) ? filter->dimension : key;
	if (key)
		warn(options, "%s did not record any %s; collect with %s", input->path, key->name,
		     cure_of_key(catalog, key));
	return key;
}

static void warn_of_whole_pause(const struct report_options *options,
				const struct report_input *input)
{
	if (info_number(input->profile, INFO_DROPPED_NS))
		warn(options,
		     "%s was paused for its whole window, and the ring buffer has dropped "
		     "what came before; take a snapshot when you pause, or collect with a "
		     "longer -ring-buffer",
		     input->path);
	else
		warn(options,
		     "%s was paused from start to end, and never resumed; send '-command resume', "
		     "collect with -resume-after, or call __itt_resume in the program",
		     input->path);
}

struct error *advise(const struct report_options *options, const struct report_input *input,
		     struct answer *answer)
{
	warn_of_losses(options, input);
	if (input->profile->elapsed_ns && paused_ns(input->profile) == input->profile->elapsed_ns) {
		warn_of_whole_pause(options, input);
		return NULL;
	}
	const struct catalog *catalog = answer->view.catalog;
	if (warn_of_unrecorded_key(options, input, catalog))
		return NULL;
	bool is_filtered = false;
	vec_for_each(summed, &catalog->summed)
		is_filtered |= summed->stream->samples.chunks.count &&
			       filters_are_set(&options->query.filters);
	if (is_filtered && !has_weight(&answer->total) && !answer->nodes.count)
		return explain_empty_answer(options, input, catalog);
	for_each_presentation(analysis) {
		if (analysis->advise && !is_filtered)
			analysis->advise(options, input, answer);
	}
	if (!options->hide_advice)
		advise_on_symbols(options, input, answer);
	return NULL;
}
