// The counts of all sampled events, with a row for each function or whatever else is grouped by.
#include "analysis/events/present/metric_columns.h"
#include "analysis/events/present/present.h"
#include "base/cleanup.h"
#include "present/report/columns.h"
#include "present/report/report.h"
#include "store/result/events.h"

// A row's extra cells: these for each event of the result, in their order, and then the
// metrics.
enum { CELL_COUNT, CELL_SHARE, CELL_SAMPLES, CELLS_PER_EVENT };
enum { MOST_METRICS_AFTER_COUNT = 5 };

static unsigned first_metric_cell(const struct profile *profile)
{
	return (unsigned)profile->events.count * CELLS_PER_EVENT;
}

static void add_share_column(struct table *table, const struct event *event, unsigned first_cell)
{
	scoped_free char *name = xasprintf(EVENT_COUNT_PREFIX "%s:Self", event->name);
	table_add_column(table, (struct column){"%", FROM_EXTRA, first_cell + CELL_SHARE,
						IN_TEXT | IS_EXTRA, name});
}

static void add_event_columns(struct table *table, const struct event *event, unsigned first_cell)
{
	scoped_free char *count = xasprintf(EVENT_COUNT_PREFIX "%s", event->name);
	scoped_free char *name = xasprintf("%s:Self", count);
	scoped_free char *samples = xasprintf("Hardware Event Sample Count:%s", event->name);
	scoped_free char *samples_name = xasprintf("%s:Self", samples);
	// The mark of a count that was scaled up from part of the time.
	scoped_free char *brief =
		xasprintf("%s%s", event_coverage(event) < 1 ? "~" : "", event->name);
	unsigned shown = table->style->units == UNITS_SAMPLES ? CELL_SAMPLES : CELL_COUNT;
	table_add_column(table, (struct column){table_is_text(table) ? brief : count, FROM_EXTRA,
						first_cell + shown, IN_BOTH | ADDS_UP, name});
	table_add_column(table, (struct column){samples, FROM_EXTRA, first_cell + CELL_SAMPLES,
						ADDS_UP, samples_name});
}

// Text loses columns from the right, so there the metrics come early: they say more than the counts
// behind them. Many of them come even before the first count.
static void add_figure_columns(struct table *table, const struct gauges *gauges,
			       const struct event *first)
{
	const struct profile *profile = gauges->profile;
	bool metrics_lead = gauges->list.count > MOST_METRICS_AFTER_COUNT;
	for (unsigned i = 0; i < profile->events.count; i++) {
		const struct event *event = &profile->events.items[i];
		bool has_metrics = event == first && table_is_text(table);
		if (has_metrics && !metrics_lead)
			add_event_columns(table, event, i * CELLS_PER_EVENT);
		if (has_metrics) {
			add_share_column(table, event, i * CELLS_PER_EVENT);
			add_metric_columns(table, gauges, first_metric_cell(profile));
		}
		if (event_is_sampled(event) && (!has_metrics || metrics_lead))
			add_event_columns(table, event, i * CELLS_PER_EVENT);
	}
}

static struct error *refuse_without_samples(const struct report_input *input)
{
	if (input->profile->events.count)
		return error_with_hint(
			error_usage("the events of %s were counted, not sampled", input->path),
			"'-report summary' has their counts; '-collect uarch-exploration' samples");
	return error_with_hint(error_usage("the result %s has no events", input->path),
			       "collect with '-collect-with runsa -knob event-config=EVENT,...'; "
			       "'kelvin -event-list' shows what this machine has");
}

static struct error *prepare(struct report *report)
{
	struct query *query = &report->query;
	struct table *table = &report->table;
	if (!query->grouping.count)
		grouping_need_code(&query->grouping);
	add_key_columns(table, &query->grouping);
	if (!report->inputs)
		return error_with_hint(error_usage("the hw-events report needs its result"),
				       "run 'kelvin -report hw-events'");
	const struct profile *profile = report->inputs->profile;
	const struct event *first = profile_first_event(profile);
	if (!first)
		return refuse_without_samples(report->inputs);
	scoped(gauges) struct gauges gauges = {0};
	gauges_init(&gauges, profile, true);
	add_figure_columns(table, &gauges, first);
	add_detail_columns(table, &query->grouping, query->modes,
			   ATTRIBUTE_BIT(ATTRIBUTE_NOT_COUNTED));
	if (!table_is_text(table))
		add_metric_columns(table, &gauges, first_metric_cell(profile));
	if (leads_with_cpu_time(report->catalog))
		table_add_column(
			table, (struct column){"CPU Time", FROM_CELL, 0, ADDS_UP, "CPU Time:Self"});
	return table_choose_columns(table);
}

static void fill_event_cells(const struct event_sums *sums, const struct event_sum *own,
			     const uint64_t *sampled_counts, struct value *cells)
{
	const struct profile *profile = sums->view.profile;
	for (size_t i = 0; i < profile->events.count; i++, cells += CELLS_PER_EVENT) {
		if (!event_was_counted(&profile->events.items[i]))
			continue;
		cells[CELL_COUNT] = count_value(own[i].count);
		cells[CELL_SHARE] = percent_value(own[i].count, sampled_counts[i]);
		cells[CELL_SAMPLES] = count_value(own[i].samples);
	}
}

static struct error *write_events(struct report *report)
{
	const struct profile *profile = report->inputs->profile;
	scoped(gauges) struct gauges gauges = {0};
	gauges_init(&gauges, profile, true);
	size_t events = profile->events.count;
	size_t width = first_metric_cell(profile) + metric_cell_count(&gauges);
	size_t first = (size_t)(profile_first_event(profile) - profile->events.items);
	scoped(event_sums) struct event_sums sums = {0};
	TRY(sum_events(report->catalog, &report->query, &sums));
	scoped_free uint64_t *sampled_counts = xcalloc(events, sizeof(*sampled_counts));
	for (size_t i = 0; i < sums.sums.count; i++)
		sampled_counts[i % events] += sums.sums.items[i].count;

	scoped_free struct value *cells = xcalloc(sums.groups.count * width, sizeof(*cells));
	scoped_vec struct rows rows = {0};
	for (uint32_t group = 0; group < sums.groups.count; group++) {
		const struct event_sum *own = sums_of_group(&sums, group);
		const struct event_group *known = &sums.groups.items[group];
		struct row row = {&sums.view, known->point, .id = group,
				  .cells = {ns_value((double)lead_weight(&known->time))},
				  .extra_cells = &cells[group * width]};
		// Rows are ranked by these two.
		row.costs.self.of[QUANTITY_WEIGHT] = own[first].count;
		for (size_t i = 0; i < events; i++)
			row.costs.total.of[QUANTITY_WEIGHT] += own[i].samples + (own[i].count > 0);
		fill_event_cells(&sums, own, sampled_counts, &cells[group * width]);
		fill_metric_cells(&gauges, own, &sums.view,
				  &cells[group * width + first_metric_cell(profile)]);
		if (lead_weight(&row.costs.total))
			vec_push(&rows.list, row);
	}
	report_write_rows(report, &rows);
	write_metric_legend(&report->table, first_metric_cell(profile));
	return NULL;
}

static bool has_events(const struct report_type *type, const struct profile *profile)
{
	(void)type;
	return profile_first_event(profile);
}

const struct report_type hw_events_report = {
	"hw-events",
	"The counts of hardware and software events in each function",
	40,
	prepare,
	write_events,
	.is_offered = has_events,
	.has_every_event = true};
