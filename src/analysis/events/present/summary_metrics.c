// The summary's metrics from events, with advice on those that are high.
#include "analysis/events/present/next_analysis.h"
#include "analysis/events/present/present.h"
#include "analysis/events/present/readings.h"
#include "base/cleanup.h"
#include "present/format/fit.h"

// The row in which a metric is high and weighs most; or NULL.
static const char *find_culprit(const struct report *report, const struct gauges *of_rows,
				const struct event_metric *metric, struct event_sums *sums)
{
	const struct gauge *gauge = NULL;
	vec_for_each(candidate, &of_rows->list)
		gauge = candidate->metric == metric ? candidate : gauge;
	const struct event_group *culprit = NULL;
	double most = 0;
	for (size_t i = 0; gauge && i < sums->groups.count; i++) {
		const struct event_group *group = &sums->groups.items[i];
		struct gauge_reading reading = gauge_read(of_rows, gauge, sums_of_group(sums, i),
							  lead_weight(&group->time));
		if (site_is_placeholder(of_rows->profile, group->point.site))
			continue;
		// Brief work can do most of a program's faults, though its own rate is rough.
		if ((reading.is_high || metric->unit == GIVES_PER_SECOND) &&
		    reading.weight > most) {
			culprit = group;
			most = reading.weight;
		}
	}
	return culprit ? grouping_label(&report->query.grouping, &sums->view, &culprit->point)
		       : NULL;
}

static void add_reading(struct report *report, const struct event_metric *metric,
			struct gauge_reading reading)
{
	scoped(buffer) struct buffer text = {0};
	if (metric->unit == GIVES_PER_SECOND)
		buffer_printf(&text, "%.0f a CPU second", reading.value.real);
	else
		append_for_people(&text, reading.value);
	const char *verdict = reading.is_rough	? " (too few samples)"
			      : reading.is_high ? " (high)"
						: "";
	add_item_as(report, 1, metric->name, reading.value, "%s%s%s", buffer_text(&text),
		    metric->unit == GIVES_SLOTS ? " of pipeline slots" : "", verdict);
	if (reading.is_rough && !table_is_text(&report->table))
		add_item(report, 2, "Too Few Samples", text_value("yes"));
}

static void add_advice(struct report *report, const struct gauges *of_rows,
		       const struct event_metric *metric, struct event_sums *sums)
{
	const char *culprit = find_culprit(report, of_rows, metric, sums);
	add_item(report, 2, "Advice", text_value(metric->advice));
	if (culprit)
		add_item(report, 2, "Most of All In", text_value(culprit));
}

void add_event_metrics(struct report *report, struct event_sums *sums)
{
	const struct profile *profile = report->inputs->profile;
	scoped(gauges) struct gauges gauges = {0};
	scoped(gauges) struct gauges of_rows = {0};
	gauges_init(&gauges, profile, filters_are_set(&report->query.filters));
	gauges_init(&of_rows, profile, true);
	scoped_vec struct high_metrics high = {0};
	bool has_heading = false, has_slots = false, has_columns = false;
	vec_for_each(gauge, &gauges.list) {
		struct gauge_reading reading = gauge_read(&gauges, gauge, sums->totals.items,
							  lead_weight(&sums->total_time));
		if (reading.value.type == VALUE_IS_UNKNOWN)
			continue;
		if (!has_heading)
			add_heading(report, "Metrics");
		has_heading = true;
		has_slots |= gauge->metric->unit == GIVES_SLOTS;
		add_reading(report, gauge->metric, reading);
		if (reading.is_high && !report->options->hide_advice) {
			add_advice(report, &of_rows, gauge->metric, sums);
			vec_push(&high.list, gauge->metric);
		}
	}
	if (has_slots && model_is_hybrid(profile_info(profile, INFO_CPU_MODEL)))
		add_item(report, 1, "Pipeline Slots",
			 text_value("those of the performance cores only"));
	vec_for_each(gauge, &of_rows.list)
		has_columns |= gauge->metric->brief != NULL;
	if (has_heading && has_columns && table_is_text(&report->table))
		add_item(report, 1, "By Function", text_value("see '-report hw-events'"));
	add_next_analysis(report, &high);
}
