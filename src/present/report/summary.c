// The whole run on one screen: its times, its hotspots, how far to trust them, and where it ran.
#include "present/report/summary.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "present/report/advice.h"
#include "present/report/columns.h"
#include "present/report/ranks.h"

enum { CELL_LEVEL, CELL_NAME, CELL_VALUE };
enum { TOP_HOTSPOTS = 10, PROCESSES_IN_TEXT = 10, MARKS_IN_TEXT = 50 };

static const char *const cut_reasons[SAMPLE_KINDS] = {
	[SAMPLE_CUT_COPY] = "Deeper Than the Copy",
	[SAMPLE_CUT_UNSTABLE] = "Changing Too Fast",
	[SAMPLE_CUT_NO_RULE] = "No Unwind Information",
	[SAMPLE_CUT_BAD_FRAME] = "Bad Frame",
	[SAMPLE_CUT_TOO_DEEP] = "Too Many Frames",
	[SAMPLE_CUT_FOREIGN] = "Other Architecture",
	[SAMPLE_DAMAGED] = "Damaged Trace",
};

static struct error *prepare(struct report *report)
{
	struct table *table = &report->table;
	if (!report->query.grouping.count)
		grouping_need_code(&report->query.grouping);
	report->query.with_companions = !leads_with_cpu_time(report->catalog);
	// Its sections group by these.
	report->query.kept_columns = 1U << COLUMN_THREAD | 1U << COLUMN_KIND | 1U << COLUMN_TASK;
	table_add_column(table, (struct column){"Hierarchy Level", FROM_CELL, CELL_LEVEL, IS_KEY});
	table_add_column(table, (struct column){"Metric Name", FROM_CELL, CELL_NAME, IS_KEY});
	table_add_column(table, (struct column){"Metric Value", FROM_CELL, CELL_VALUE, IS_KEY});
	if (table->style->column_count || table->style->sort_key_count)
		return error_with_hint(error_usage("the summary has fixed columns and order"),
				       "use -column and -sort with '-report hotspots'");
	return table_choose_columns(table);
}

// Rounded down to a second, or with milliseconds. "" if it is unknown.
static const char *date_text(struct report *report, uint64_t since_start_ns, bool is_fine)
{
	uint64_t start_ns = info_number(report->inputs->profile, INFO_START_UNIX_NS);
	uint64_t when_ns = start_ns + since_start_ns;
	time_t when = (time_t)(when_ns / NS_PER_SECOND);
	struct tm fields;
	char text[64];
	if (!start_ns || !gmtime_r(&when, &fields) ||
	    !strftime(text, sizeof(text), "%F %T", &fields))
		return "";
	return view_printf(&report->answers[0].view, is_fine ? "%s.%03u UTC" : "%s UTC", text,
			   (unsigned)(when_ns % NS_PER_SECOND / NS_PER_MS));
}

static void add_ring_buffer(struct report *report)
{
	const struct profile *profile = report->inputs->profile;
	uint64_t kept_ns = info_number(profile, INFO_RING_BUFFER_NS);
	uint64_t dropped_ns = info_number(profile, INFO_DROPPED_NS);
	uint64_t totals_ns = profile->elapsed_ns + info_number(profile, INFO_TOTALS_LEAD_NS);
	if (!kept_ns)
		return;
	add_item_as(report, 1, "Ring Buffer", ns_value((double)kept_ns), "%gs; %s",
		    seconds(kept_ns),
		    !dropped_ns ? "nothing was dropped"
		    : profile->elapsed_ns < kept_ns
			    ? "earlier data was dropped, and more to stay within -data-limit"
			    : "earlier data was dropped");
	if (!dropped_ns)
		return;
	add_item(report, 2, "Window Start Time", text_value(date_text(report, 0, true)));
	add_item(report, 2, "Dropped Time", ns_value((double)dropped_ns));
	add_item_as(report, 2, "Counted Time", ns_value((double)totals_ns),
		    "%.3fs, for call counts, counted events and losses", seconds(totals_ns));
}

static struct error *add_times(struct report *report)
{
	const struct profile *profile = report->inputs->profile;
	uint64_t threads = 0;
	vec_for_each(thread, &profile->threads)
		threads += !thread->continues;
	add_item(report, 0, "Elapsed Time", ns_value((double)profile->elapsed_ns));
	TRY(add_sections(report, SUMMARY_TIMES));
	// CPU time and events have more to say, in sections of their own.
	vec_for_each(metric, &report->catalog->metrics) {
		if (!leads_with_cpu_time(report->catalog) &&
		    report->catalog->lead->unit != UNIT_OCCURRENCES && !metric->cure)
			add_item(report, 1, metric->name,
				 value_in(metric_unit(metric),
					  terms_amount(metric->terms, &report->answers[0].total)));
	}
	if (profile_info(profile, INFO_RUNS))
		add_item_as(report, 1, "Runs", count_value(info_number(profile, INFO_RUNS)),
			    "%s; CPU time is that of the first", profile_info(profile, INFO_RUNS));
	add_item(report, 1, "Paused Time", ns_value((double)paused_ns(profile)));
	add_item(report, 1, "Total Thread Count", count_value(threads));
	add_ring_buffer(report);
	return NULL;
}

static struct error *add_hotspots(struct report *report)
{
	scoped_vec struct rows rows = {0};
	rows_of_places(&report->answers[0], false, &rows);
	table_sort(&report->table, &rows, FROM_SELF);
	rows.list.count = MIN(rows.list.count, report->options->limit ?: TOP_HOTSPOTS);
	if (!rows.list.count)
		return NULL;
	add_heading(report, "Top Hotspots");
	if (table_is_text(&report->table)) {
		scoped(table) struct table table = table_beside(&report->table);
		add_key_columns(&table, &report->query.grouping);
		add_self_columns(&table, false);
		add_function_columns(&table, &report->query.grouping, false);
		add_detail_columns(&table, &report->query.grouping, report->query.modes, 0);
		return add_table(report, &table, &rows);
	}
	vec_for_each(row, &rows.list)
		add_item(report, 1, grouping_label(&report->query.grouping, row->view, &row->point),
			 lead_value(report->catalog, lead_weight(&row->costs.self)));
	return NULL;
}

// In the order in which they were made, each label once.
static struct error *add_marks(struct report *report)
{
	struct mark_times {
		const char *label;
		uint64_t elapsed_ns, cpu_ns;
	};
	scoped_vec VEC(struct mark_times) marks = {0};
	scoped(map) struct map by_label = {0};
	vec_for_each(interval, &report->inputs->profile->intervals) {
		if (interval->type != INTERVAL_MARK)
			continue;
		uint32_t mark =
			map_intern(&by_label, (uintptr_t)interval->label, (uint32_t)marks.count);
		vec_resize(&marks, by_label.count);
		marks.items[mark].label = interval->label;
		marks.items[mark].elapsed_ns += interval->end_ns - interval->begin_ns;
	}
	if (!marks.count || !leads_with_cpu_time(report->catalog))
		return NULL;
	scoped(breakdown) struct breakdown by_mark = {0};
	TRY(break_down(report, &dimensions[DIMENSION_MARK], &by_mark));
	vec_for_each(row, &by_mark.rows.list) {
		const char *label = attribute_text(ATTRIBUTE_MARK, NULL, row->view, &row->point);
		uint32_t mark = map_get(&by_label, (uintptr_t)label);
		if (mark != MAP_NONE)
			marks.items[mark].cpu_ns = lead_weight(&row->costs.self);
	}
	add_heading(report, "Marks");
	size_t room = listed(report, marks.count, MARKS_IN_TEXT), count = 0;
	vec_for_each(mark, &marks) {
		if ((mark->cpu_ns || !filters_are_set(&report->query.filters)) && count++ < room)
			add_item_as(report, 1, mark->label, ns_value((double)mark->cpu_ns),
				    "%.3fs of CPU time in %.3fs", seconds(mark->cpu_ns),
				    seconds(mark->elapsed_ns));
	}
	add_unlisted(report, count - MIN(count, room), "-report hotspots -group-by mark");
	return NULL;
}

static struct error *add_processes(struct report *report)
{
	if (table_is_text(&report->table) && report->inputs->profile->processes.count < 2)
		return NULL;
	scoped(breakdown) struct breakdown by_process = {0};
	TRY(break_down(report, &dimensions[DIMENSION_PID], &by_process));
	size_t count = by_process.rows.list.count, room = listed(report, count, PROCESSES_IN_TEXT);
	if (count)
		add_heading(report, "Processes");
	for (size_t i = 0; i < room; i++) {
		const struct row *row = &by_process.rows.list.items[i];
		const char *name = attribute_text(ATTRIBUTE_PROCESS, NULL, row->view, &row->point);
		const char *pid = attribute_text(ATTRIBUTE_PID, NULL, row->view, &row->point);
		add_item(report, 1, view_printf(row->view, "%s (PID %s)", name, pid),
			 lead_value(report->catalog, lead_weight(&row->costs.self)));
	}
	add_unlisted(report, count - room, "-report hotspots -group-by process");
	return NULL;
}

static void add_stack_quality(struct report *report, const struct amounts *of_kind)
{
	uint64_t samples = 0, complete = 0;
	for (enum sample_kind kind = 0; sample_is_counted(kind); kind++) {
		samples += of_kind[kind].of[QUANTITY_SAMPLES];
		complete += sample_is_complete(kind) ? of_kind[kind].of[QUANTITY_SAMPLES] : 0;
	}
	add_item(report, 1, "Sample Count", count_value(samples));
	add_item(report, 1, "Complete Stacks (%)", percent_value(complete, samples));
	add_mishap(report, "Stitched Stacks", of_kind[SAMPLE_STITCHED].of[QUANTITY_SAMPLES]);
	add_mishap(report, "Truncated Stacks", samples - complete);
	for (size_t kind = 0; kind < SAMPLE_KINDS; kind++) {
		uint64_t count = of_kind[kind].of[QUANTITY_SAMPLES];
		if (cut_reasons[kind] && count)
			add_item(report, 2, cut_reasons[kind], count_value(count));
	}
}

static void add_unsampled_time(struct report *report, uint64_t ns)
{
	const struct profile *profile = report->inputs->profile;
	struct answer *answer = &report->answers[0];
	add_item_as(report, 1, "Not Sampled Time", ns_value((double)ns), "%.3fs (%.1f%%)",
		    seconds(ns), percent_of(ns, lead_weight(&answer->total)));
	static const enum reserved_stack parts[] = {STACK_KERNEL_NOT_SAMPLED,
						    STACK_SHORT_NOT_SAMPLED, STACK_LOST_NOT_SAMPLED,
						    STACK_UNTIMED_NOT_SAMPLED};
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		uint32_t frame = profile->stacks.items[parts[i]].frame;
		// A placeholder that the result does not define has the frame of unknown code.
		if (frame == profile->stacks.items[STACK_UNKNOWN].frame)
			continue;
		uint64_t part_ns = answer->weight_of_frame.items[frame];
		if (part_ns >= (table_is_text(&report->table) ? NS_PER_MS / 2 : 1))
			add_item(report, 2, site_name(&answer->view, site_of_frame(profile, frame)),
				 ns_value((double)part_ns));
	}
}

static void add_info_if_set(struct report *report, const char *name, const char *key)
{
	if (key && profile_info(report->inputs->profile, key))
		add_info(report, name, key);
}

static struct error *add_quality(struct report *report)
{
	const struct profile *profile = report->inputs->profile;
	scoped(breakdown) struct breakdown by_kind = {0};
	TRY(break_down(report, &dimensions[DIMENSION_KIND], &by_kind));
	struct amounts of_kind[SAMPLE_KINDS] = {0};
	vec_for_each(row, &by_kind.rows.list)
		of_kind[row->point.origin.kind] = row->costs.self;

	add_heading(report, "Data Quality");
	add_info_if_set(report, "Partial Result", INFO_PARTIAL);
	add_stack_quality(report, of_kind);
	if (leads_with_cpu_time(report->catalog))
		add_unsampled_time(report, lead_weight(&of_kind[SAMPLE_NOT_SAMPLED]));
	uint64_t scaled_ns = info_number(profile, INFO_SCALED_NS);
	if (scaled_ns >= (table_is_text(&report->table) ? NS_PER_MS / 2 : 1))
		add_item(report, 1, "Scaled Time", ns_value((double)scaled_ns));
	add_item(report, 1, "Lost Samples", count_value(info_number(profile, INFO_LOST_SAMPLES)));
	add_mishap(report, "Lost Records", info_number(profile, INFO_LOST_RECORDS));
	uint64_t thinned = info_number(profile, INFO_THINNED_SAMPLES);
	if (thinned)
		add_item(report, 1, "Thinned Samples", count_value(thinned));
	add_mishap(report, "Times Throttled", info_number(profile, INFO_THROTTLES));
	add_mishap(report, "Damaged Bytes", info_number(profile, INFO_DAMAGED_BYTES));
	uint64_t link_paused_ns = info_number(profile, INFO_LINK_PAUSED_NS);
	if (link_paused_ns)
		add_item(report, 1, "Paused for the Link", ns_value((double)link_paused_ns));
	TRY(add_sections(report, SUMMARY_MISHAPS));
	TRY(add_sections(report, SUMMARY_COVERAGE));
	add_info(report, "Collector Limits", INFO_COLLECTOR_LIMITS);
	add_info_if_set(report, "Runtime Limits", INFO_RUNTIME_LIMITS);
	for_each_presentation(analysis)
		add_info_if_set(report, analysis->limits_name, analysis->limits_key);
	return NULL;
}

static void add_date(struct report *report, const char *name, uint64_t since_start_ns)
{
	add_item(report, 1, name, text_value(date_text(report, since_start_ns, false)));
}

// Scripts get the value, and people the amount in a handy unit. An amount of 0 is unknown.
static void add_scaled(struct report *report, const char *name, struct value value, double amount,
		       const char *format)
{
	if (amount)
		add_item_as(report, 1, name, value, format, amount);
	else
		add_item(report, 1, name, (struct value){0});
}

static void add_platform(struct report *report)
{
	const struct profile *profile = report->inputs->profile;
	uint64_t bytes = report->inputs->bytes, hz = info_number(profile, INFO_CPU_HZ);
	uint64_t cpus = info_number(profile, INFO_CPU_COUNT);
	double interval_ns = (double)info_number(profile, INFO_INTERVAL_NS);
	add_heading(report, "Collection and Platform Info");
	add_info(report, "Application Command Line", INFO_COMMAND_LINE);
	add_info(report, "Application Status", INFO_TARGET_STATUS);
	add_info_if_set(report, "Snapshot Of", INFO_SNAPSHOT_OF);
	add_info(report, "Computer Name", INFO_HOST);
	add_info(report, "Operating System", INFO_SYSTEM);
	add_info(report, "User Name", INFO_USER);
	add_date(report, "Collection Start Time", 0);
	add_date(report, "Collection Stop Time", profile->elapsed_ns);
	add_scaled(report, "Result Size", count_value(bytes),
		   (double)bytes / (bytes < 1e6 ? 1e3 : 1e6), bytes < 1e6 ? "%.1f KB" : "%.1f MB");
	add_info(report, "Collector Type", INFO_COLLECTOR_TYPE);
	add_scaled(report, "Sampling Interval", ns_value(interval_ns), interval_ns / NS_PER_MS,
		   "%.4g ms");
	double heaviest_ns = (double)info_number(profile, INFO_HEAVIEST_SAMPLE_NS);
	if (heaviest_ns > 0)
		add_scaled(report, "Heaviest Sample", ns_value(heaviest_ns),
			   heaviest_ns / NS_PER_MS, "%.4g ms");
	add_info(report, "CPU Name", INFO_CPU_NAME);
	add_scaled(report, "CPU Frequency", count_value(hz), (double)hz / 1e9, "%.2f GHz");
	add_scaled(report, "Logical CPU Count", count_value(cpus), (double)cpus, "%.0f");
}

static struct error *write_summary(struct report *report)
{
	table_begin(&report->table);
	TRY(add_times(report));
	TRY(add_sections(report, SUMMARY_FINDINGS));
	TRY(add_ranks(report));
	if (!profile_is_snapshot(report->inputs->profile))
		TRY(add_hotspots(report));
	for (enum summary_place place = SUMMARY_TOP_LISTS; place <= SUMMARY_HISTOGRAMS; place++)
		TRY(add_sections(report, place));
	TRY(add_marks(report));
	TRY(add_processes(report));
	TRY(add_quality(report));
	add_platform(report);
	table_end(&report->table);
	return NULL;
}

const struct report_type summary_report = {
	"summary",
	"The times, top hotspots and data quality of the whole run",
	SIZE_MAX,
	prepare,
	write_summary,
	.is_of_time = true,
	.has_fixed_columns = true,
	.has_page = true,
	.judges_frames = true};
