// The summary's sections on how threads got along: spinning, waiting, and filling the CPUs.
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "present/report/columns.h"
#include "present/report/summary.h"

enum { TOP_WAITS = 5, MOST_BARS = 16, WIDEST_BAR = 30, NARROW_BAR = 10, ROOM_FOR_WIDEST_BAR = 80 };

static bool records_waits(const struct report *report)
{
	return profile_info(report->inputs->profile, INFO_RECORDS_WAITS);
}

void add_efforts(struct report *report)
{
	const struct amounts *total = &report->answers[0].total;
	if (table_is_text(&report->table) &&
	    metric_amount(METRIC_EFFECTIVE, total) == cpu_ns(total))
		return;
	for (enum metric_id id = METRIC_EFFECTIVE; id <= METRIC_OVERHEAD; id++)
		add_item(report, 2, strchr(metrics[id].name, ':') + 1,
			 ns_value((double)metric_amount(id, total)));
}

struct error *add_wait_totals(struct report *report)
{
	if (!records_waits(report))
		return NULL;
	const struct profile *profile = report->inputs->profile;
	struct query query = {
		.filters = report->query.filters, .modes = report->query.modes, .with_waits = true};
	grouping_add(&query.grouping, &dimensions[DIMENSION_MODULE]);
	scoped(answer) struct answer answer = {0};
	TRY(query_run(profile, &query, &answer));
	uint64_t unseen_ns = 0;
	vec_for_each(node, &answer.nodes) {
		if (node->place != NO_INDEX &&
		    answer.places.items[node->place].frame ==
			    profile->stacks.items[STACK_WAIT_UNSEEN].frame)
			unseen_ns += node->costs.self.of[QUANTITY_WAIT_NS];
	}
	add_item(report, 1, "Wait Time", ns_value((double)answer.total.of[QUANTITY_WAIT_NS]));
	add_item(report, 2, "Without a Stack", ns_value((double)unseen_ns));
	add_item(report, 1, "Wait Count", count_value(answer.total.of[QUANTITY_WAITS]));
	add_item(report, 1, "Preempted Time",
		 ns_value((double)answer.total.of[QUANTITY_PREEMPTED_NS]));
	double estimated_ns = (double)info_number(profile, INFO_ESTIMATED_QUEUE_NS);
	bool is_filtered = filters_are_set(&report->query.filters);
	if (estimated_ns >= (table_is_text(&report->table) ? NS_PER_MS / 2.0 : 1))
		add_item_as(report, 2, "Estimated Part", ns_value(estimated_ns),
			    is_filtered ? view_printf(&answer.view, "%.3fs (of the whole result)",
						      estimated_ns / NS_PER_SECOND)
					: NULL);
	return NULL;
}

struct error *add_waits(struct report *report)
{
	if (!records_waits(report))
		return NULL;
	scoped(breakdown) struct breakdown by_object = {0};
	TRY(break_down(report, DIMENSION_OBJECT, &by_object));
	struct rows *rows = &by_object.rows;
	rows->list.count = MIN(rows->list.count, report->options->limit ?: TOP_WAITS);
	while (rows->list.count && !held_up_ns(&vec_last(&rows->list).costs.self))
		rows->list.count--;
	if (!rows->list.count)
		return NULL;
	struct grouping grouping = {0};
	grouping_add(&grouping, &dimensions[DIMENSION_OBJECT]);
	scoped(table) struct table table = {report->table.style};
	add_key_columns(&table, &grouping);
	table_add_column(&table, (struct column){"Wait Time", FROM_SELF, METRIC_WAIT, IN_BOTH});
	table_add_column(&table,
			 (struct column){"Wait Count", FROM_SELF, METRIC_WAIT_COUNT, IN_BOTH});
	table_add_column(&table, (struct column){"Spin Time", FROM_SELF, METRIC_SPIN, IN_BOTH});
	add_detail_columns(&table, &grouping, report->query.modes, 0);
	add_heading(report, "Top Waiting Objects");
	return add_table(report, &table, rows);
}

void sum_concurrency(const struct report *report, struct concurrency_sums *sums)
{
	enum { MOST_LEVELS = 1 << 16 };
	const struct profile *profile = report->inputs->profile;
	const struct filters *filters = &report->query.filters;
	uint64_t highest = MIN(2 * (uint64_t)usable_cpus(profile) + 1, (uint64_t)MOST_LEVELS);
	vec_for_each(part, &profile->concurrency) {
		uint64_t from_ns = MAX(part->begin_ns, filters->begin_ns);
		uint64_t to_ns = MIN(part->end_ns, filters->end_ns ?: UINT64_MAX);
		if (from_ns >= to_ns || filters->list.count)
			continue;
		double ns = (double)part->length_ns * (double)(to_ns - from_ns) /
			    (double)(part->end_ns - part->begin_ns);
		uint64_t level = MIN(part->threads, highest),
			 whole_ns = (uint64_t)MIN(ns, (double)INT64_MAX);
		vec_resize(&sums->ns, MAX(sums->ns.count, level + 1));
		sums->ns.items[level] += whole_ns;
		sums->total_ns += whole_ns;
		sums->thread_ns += ns * part->threads;
	}
}

static void add_bar(struct report *report, const struct concurrency_sums *sums, size_t first,
		    size_t last)
{
	struct view *view = &report->answers[0].view;
	uint32_t cpus = usable_cpus(view->profile);
	uint64_t ns = 0;
	for (size_t level = first; level <= last && level < sums->ns.count; level++)
		ns += sums->ns.items[level];
	const char *range = last > 2 * (size_t)cpus ? view_printf(view, "%zu or more", first)
			    : first == last	    ? view_printf(view, "%zu", first)
						    : view_printf(view, "%zu-%zu", first, last);
	size_t width = report->table.style->width;
	double share = (double)ns / (double)sums->total_ns;
	int cells = (int)(0.5 +
			  share * (width && width < ROOM_FOR_WIDEST_BAR ? NARROW_BAR : WIDEST_BAR));
	add_item_as(report, 2,
		    view_printf(view, "%s thread%s (%s)", range, last == 1 ? "" : "s",
				utilization_names[utilization_of(first, cpus)]),
		    ns_value((double)ns),
		    view_printf(view, "%.3fs %5.1f%%%s%.*s", (double)ns / NS_PER_SECOND,
				100 * share, cells ? " " : "", cells,
				"##############################"));
}

void add_utilization(struct report *report)
{
	scoped_vec struct concurrency_sums sums = {0};
	sum_concurrency(report, &sums);
	if (!sums.total_ns)
		return;
	size_t cpus = usable_cpus(report->inputs->profile);
	uint64_t serial_ns = sums.ns.count > 1 ? sums.ns.items[1] : 0;
	add_heading(report, "CPU Utilization");
	add_item(report, 1, "Usable CPU Count", count_value(cpus));
	add_item(report, 1, "Average Concurrency",
		 ratio_value(sums.thread_ns / (double)sums.total_ns));
	add_item(report, 1, "Serial Time", ns_value((double)serial_ns));
	add_item_as(report, 1, "Histogram", (struct value){0},
		    "elapsed time by threads running or ready");
	// A bar is of one class, and serial time has its own.
	size_t step = 1 + sums.ns.count / MOST_BARS,
	       end = MAX(sums.ns.count, MIN(cpus + 1, (size_t)MOST_BARS));
	for (size_t first = 0, last = 0; first < end; first = ++last) {
		while (first > 1 && last + 1 < MIN(first + step, end) &&
		       utilization_of(last + 1, cpus) == utilization_of(first, cpus))
			last++;
		add_bar(report, &sums, first, last);
	}
}
