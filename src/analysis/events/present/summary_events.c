// The summary's table of events, and all else that reports know of this analysis.
#include "analysis/events/present/present.h"
#include "base/cleanup.h"
#include "present/report/advice.h"
#include "store/result/events.h"

#include <inttypes.h>

enum { CELL_TYPE, CELL_COUNT, CELL_SAMPLES, CELL_PERIOD, CELL_COVERAGE, CELL_SCOPE, CELLS };

static const char *const headers[CELLS] = {
	"Hardware Event Type", "Hardware Event Count", "Hardware Event Sample Count",
	"Events Per Sample",   "Coverage (%)",	       "Counted In",
};

// For text that must fit a width, which leaves the room to the events' long names.
static const char *const brief_headers[CELLS] = {
	"Hardware Event Type", "Count", "Samples", "Period", "Coverage", "Counted In",
};

static struct row row_of_event(const struct event *event, struct event_sum sum, bool is_filtered)
{
	struct row row = {.cells = {text_value(event->name)}};
	if (event_was_counted(event) && (event_is_sampled(event) || !is_filtered))
		row.cells[CELL_COUNT] = count_value(sum.count);
	if (event_is_sampled(event))
		row.cells[CELL_SAMPLES] = count_value(sum.samples);
	if (event->period || sum.samples)
		row.cells[CELL_PERIOD] = count_value(event->period ?: sum.count / sum.samples);
	if (event->enabled_ns)
		row.cells[CELL_COVERAGE] =
			(struct value){VALUE_IS_PERCENT, .real = 100 * event_coverage(event)};
	row.cells[CELL_SCOPE] = text_value(event->flags & EVENT_USER_ONLY     ? "user code"
					   : event->flags & EVENT_KERNEL_ONLY ? "the kernel"
									      : "all code");
	return row;
}

// For scripts, an event is an item with its count, and the other cells below it.
static void add_event_items(struct report *report, const struct row *row)
{
	add_item(report, 1, row->cells[CELL_TYPE].text, row->cells[CELL_COUNT]);
	for (size_t cell = CELL_SAMPLES; cell < CELLS; cell++)
		add_item(report, 2, headers[cell], row->cells[cell]);
}

static struct error *add_event_table(struct report *report, const struct event_sums *sums)
{
	const struct profile *profile = report->inputs->profile;
	bool is_text = table_is_text(&report->table);
	scoped(table) struct table table = table_beside(&report->table);
	const char *const *shown = table.style->width ? brief_headers : headers;
	for (unsigned cell = 0; cell < CELLS; cell++)
		table_add_column(&table, (struct column){shown[cell], FROM_CELL, cell, IN_BOTH});
	TRY(table_choose_columns(&table));
	add_heading(report, "Hardware Events");
	scoped_vec struct rows rows = {0};
	for (size_t i = 0; i < profile->events.count; i++) {
		vec_push(&rows.list, row_of_event(&profile->events.items[i], sums->totals.items[i],
						  filters_are_set(&report->query.filters)));
		if (!is_text)
			add_event_items(report, &vec_last(&rows.list));
	}
	if (is_text)
		table_write_all(&table, &rows, SIZE_MAX);
	return NULL;
}

static struct error *add_events(struct report *report)
{
	const struct profile *profile = report->inputs->profile;
	scoped(event_sums) struct event_sums sums = {0};
	if (profile->events.count)
		TRY(sum_events(report->catalog, &report->query, &sums));
	add_event_metrics(report, &sums);
	return profile->events.count ? add_event_table(report, &sums) : NULL;
}

static void warn_of_few_events(const struct report_options *options,
			       const struct report_input *input, const struct answer *answer)
{
	const struct profile *profile = input->profile;
	vec_for_each(event, &profile->events) {
		if (event->stream &&
		    &profile->streams.items[event->stream] == answer->view.catalog->lead &&
		    event->sample_count < FEWEST_USEFUL_SAMPLES && !options->hide_advice)
			warn(options, "%s has only %" PRIu64 " samples of %s; %s", input->path,
			     event->sample_count, event->name,
			     was_imported(profile) ? RECORD_MORE
						   : "collect for longer, or with a smaller ':sa=' "
						     "after the event");
	}
}

const struct analysis_presentation events_presentation = {
	.reports = (const struct report_type *const[]){&hw_events_report, NULL},
	.summary = {[SUMMARY_FINDINGS] = add_events},
	.limits_name = "Event Limits",
	.limits_key = INFO_EVENT_LIMITS,
	.advise = warn_of_few_events,
};
