#include "present/report/advice.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

#include <inttypes.h>

enum { FEWEST_USEFUL_SAMPLES = 20, MOST_VALUES_LISTED = 5 };

#define RECORD_MORE "record for longer, or give 'perf record' a higher -F"
#define warn(options, ...) tell((options)->listener, MESSAGE_WARNING, __VA_ARGS__)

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

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_SECOND;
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
	uint64_t unknown = info_number(input->profile, INFO_UNKNOWN_RECORDS);
	if (unknown)
		warn(options,
		     "in %s, %" PRIu64 " records come from a newer Kelvin, and were skipped in "
		     "whole or in part; run '-finalize' with a newer Kelvin to see them",
		     input->path, unknown);
	uint64_t dropped = info_number(input->profile, INFO_DROPPED_ANNOTATIONS);
	if (dropped)
		warn(options,
		     "in %s, %" PRIu64
		     " records of tasks, frames or waits were dropped because they came "
		     "too fast, so counts are too low; leave a CPU free for Kelvin, or announce "
		     "fewer",
		     input->path, dropped);
}

static void warn_if_too_short(const struct report_options *options,
			      const struct report_input *input, uint64_t cpu_time_ns)
{
	const struct profile *profile = input->profile;
	uint64_t interval_ns = info_number(profile, INFO_INTERVAL_NS) ?: NS_PER_MS;
	uint64_t enough_ns = FEWEST_USEFUL_SAMPLES * interval_ns;
	uint64_t paused = paused_ns(profile), active_ns = profile->elapsed_ns - paused;
	if (cpu_time_ns >= enough_ns)
		return;
	if (was_imported(profile))
		warn(options, "%s has too few samples; " RECORD_MORE, input->path);
	else if (paused > active_ns && active_ns < enough_ns)
		warn(options,
		     "%s was paused for %.3f s of its %.3f s, so it has too few samples; send "
		     "'-command resume', or collect with -resume-after",
		     input->path, seconds(paused), seconds(profile->elapsed_ns));
	else if (active_ns > 10 * enough_ns)
		warn(options,
		     "%s has too few samples: the target mostly waited, and used %.3f s of CPU "
		     "time in "
		     "%.3f s; profile it under load, attach to the process that does its work, or "
		     "see what it waited for with '-collect threading'",
		     input->path, seconds(cpu_time_ns), seconds(active_ns));
	else if (strcmp(profile_info(profile, INFO_COLLECTOR_TYPE) ?: "", COLLECTOR_TYPE_SIGNAL) ==
		 0)
		warn(options,
		     "the run in %s was too short to sample: it used %.1f ms of CPU time, and the "
		     "signal sampler cannot sample more often than the kernel ticks; give it more "
		     "work",
		     input->path, (double)cpu_time_ns / NS_PER_MS);
	else
		warn(options,
		     "the run in %s was too short to sample: it used %.1f ms of CPU time, and a "
		     "sample "
		     "is taken every %.2g ms; give it more work, or collect with '-knob "
		     "sampling-interval=%.1g'",
		     input->path, (double)cpu_time_ns / NS_PER_MS, (double)interval_ns / NS_PER_MS,
		     MAX((double)interval_ns / NS_PER_MS / 10, 0.01));
}

static void warn_of_few_events(const struct report_options *options,
			       const struct report_input *input)
{
	const struct event *event = input->profile->measure;
	if (event->sample_count < FEWEST_USEFUL_SAMPLES)
		warn(options, "%s has only %" PRIu64 " samples of %s; %s", input->path,
		     event->sample_count, event->name,
		     was_imported(input->profile)
			     ? RECORD_MORE
			     : "collect for longer, or with a smaller ':sa=' after the event");
}

static void append_values(struct buffer *out, const struct filter *filter, struct rows *rows)
{
	table_sort(&(struct table){0}, rows->list.items, rows->list.count, FROM_SELF);
	struct suggestion suggestion = {.typed = filter->value};
	scoped(buffer) struct buffer hottest = {0};
	for (size_t i = 0; i < rows->list.count; i++) {
		const struct row *row = &rows->list.items[i];
		const char *label = dimension_label(filter->dimension, row->view, &row->point);
		suggestion_offer(&suggestion, label);
		if (i < MOST_VALUES_LISTED && cpu_ns(&row->costs.self))
			buffer_printf(&hottest, "%s'%.100s'", i ? ", " : "", label);
	}
	if (suggestion.nearest)
		buffer_printf(out, "did you mean '%s'? ", suggestion.nearest);
	else
		buffer_printf(out, "the hottest values are %s, and ", buffer_text(&hottest));
}

// Warns, and sets `explained`, if the filter names nothing that has time of its own.
static struct error *explain_filter(const struct report_options *options,
				    const struct report_input *input, const struct filter *filter,
				    bool *explained)
{
	struct query query = {
		.modes = options->query.modes, .shape = TREE_COMPACT, .with_waits = true};
	grouping_add(&query.grouping, filter->dimension);
	scoped(answer) struct answer answer = {0};
	TRY(query_run(input->profile, &query, &answer));
	scoped(rows) struct rows rows = {0};
	rows_of_places(&answer, true, &rows);
	bool is_caller = false;
	vec_for_each(row, &rows.list) {
		if (!filter_names(filter, row->view, &row->point))
			continue;
		if (has_time(&row->costs.self))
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
					  const struct report_input *input)
{
	const struct filters *filters = &options->query.filters;
	bool explained = false;
	vec_for_each(filter, &filters->list) {
		if (!filter->excludes)
			TRY(explain_filter(options, input, filter, &explained));
	}
	if (explained)
		return NULL;
	if (filters->begin_ns >= input->profile->elapsed_ns || !filters->list.count)
		warn(options,
		     "no samples in %s match the time filter: the collection lasted %.3f s, of "
		     "which "
		     "%.3f s were paused; give a wider range, in seconds from its start",
		     input->path, seconds(input->profile->elapsed_ns),
		     seconds(paused_ns(input->profile)));
	else
		warn(options,
		     "no samples in %s match all the filters at once; leave one out, or see the "
		     "values with '-report hotspots -group-by %s'",
		     input->path, filters->list.items[0].dimension->name);
	return NULL;
}

static bool is_known_only_with_waits(const struct dimension *dimension)
{
	return dimension == &dimensions[DIMENSION_OBJECT] ||
	       dimension == &dimensions[DIMENSION_REGION];
}

// Returns whether the query has a key that the collection did not record.
static bool warn_of_unrecorded_key(const struct report_options *options,
				   const struct report_input *input)
{
	const struct query *query = &options->query;
	const struct dimension *key = NULL;
	for (size_t i = 0; i < query->grouping.count; i++)
		key = is_known_only_with_waits(query->grouping.by[i]) ? query->grouping.by[i] : key;
	vec_for_each(filter, &query->filters.list)
		key = is_known_only_with_waits(filter->dimension) ? filter->dimension : key;
	if (!key || profile_info(input->profile, INFO_RECORDS_WAITS))
		return false;
	warn(options, "%s did not record any %s; collect with '-collect threading'", input->path,
	     key->name);
	return true;
}

struct error *advise(const struct report_options *options, const struct report_input *input,
		     struct answer *answer)
{
	warn_of_losses(options, input);
	if (input->profile->elapsed_ns && paused_ns(input->profile) == input->profile->elapsed_ns) {
		warn(options,
		     "%s was paused from start to end, and never resumed; send '-command resume', "
		     "collect "
		     "with -resume-after, or call __itt_resume in the program",
		     input->path);
		return NULL;
	}
	if (warn_of_unrecorded_key(options, input))
		return NULL;
	uint64_t cpu_time_ns = cpu_ns(&answer->total);
	bool is_filtered =
		filters_are_set(&options->query.filters) && input->profile->samples.chunks.count;
	if (is_filtered && !has_time(&answer->total) && !answer->nodes.count)
		return explain_empty_answer(options, input);
	// Waits and calls are measured, however few the samples.
	if (input->profile->measure && !is_filtered && !options->hide_advice)
		warn_of_few_events(options, input);
	else if (!is_filtered && !input->profile->events.count &&
		 !profile_info(input->profile, INFO_RECORDS_WAITS) &&
		 !input->profile->call_counts.count && (!cpu_time_ns || !options->hide_advice))
		warn_if_too_short(options, input, cpu_time_ns);
	if (!options->hide_advice)
		advise_on_symbols(options, input, answer);
	return NULL;
}
