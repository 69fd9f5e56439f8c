// Says in a sentence each what limits a threaded program: want of CPUs, a lock or another wait,
// serial time, an uneven region.
#include "analysis/waits/present/findings.h"

#include "analysis/cpu/utilization.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/sort.h"
#include "query/names.h"

#include <inttypes.h>

enum {
	// Of the elapsed time:
	LEAST_SERIAL_PERCENT = 10,
	LEAST_CROWDED_PERCENT = 25,
	LEAST_STARVED_PERCENT = 10,
	LEAST_GRAVE_PERCENT = 50,
	// Of the time in which threads ran or were ready to:
	LEAST_UNSERVED_PERCENT = 25,
	// Of the usable CPUs' time:
	LEAST_FULL_PERCENT = 85,
	// Of the time without a CPU, where looks at the threads placed it:
	MOST_MISPLACED_PERCENT = 10,
};

static void finder_deinit(struct finder *finder)
{
	vec_deinit(&finder->findings);
}

void add_finding(struct finder *finder, const char *name, uint64_t loss_ns, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	scoped_free char *sentence = xvasprintf(format, args);
	va_end(args);
	vec_push(&finder->findings,
		 (struct finding){name, intern_string(&finder->view->strings, sentence), loss_ns});
}

static const char *cause_of_starvation(struct finder *finder, const struct concurrency_sums *sums,
				       uint64_t ran_ns)
{
	uint32_t cpus = usable_cpus(finder->view->profile);
	double wanted_ns = 0;
	for (size_t level = 0; level < sums->ns.count; level++)
		wanted_ns += (double)sums->ns.items[level] * (double)MIN(level, cpus);
	if (!sums->total_ns)
		return "";
	if (100 * (double)ran_ns < LEAST_FULL_PERCENT * wanted_ns)
		return " Other programs, a CPU quota or the threads' affinity kept them from the "
		       "CPUs.";
	return view_printf(finder->view, " The program's own threads filled its %" PRIu32 " CPU%s.",
			   cpus, cpus > 1 ? "s" : "");
}

// Once it is grave it comes first, since it lengthens every other wait.
static void find_starvation(struct finder *finder, const struct concurrency_sums *sums,
			    const struct amounts *total)
{
	uint64_t ready_ns = named_amount(finder->view->catalog, preempted_stream.sum, total),
		 ran_ns = lead_weight(total);
	bool is_grave = is_notable(finder, ready_ns, LEAST_GRAVE_PERCENT);
	if (is_notable(finder, ready_ns, LEAST_STARVED_PERCENT) &&
	    percent_of(ready_ns, ready_ns + ran_ns) >= LEAST_UNSERVED_PERCENT)
		add_finding(finder, "CPU Starvation", is_grave ? UINT64_MAX : ready_ns,
			    "Threads were ready to run but waited %.3f s for a CPU, and ran for "
			    "%.3f s.%s",
			    seconds(ready_ns), seconds(ran_ns),
			    cause_of_starvation(finder, sums, ran_ns));
}

static void find_poor_utilization(struct finder *finder, const struct concurrency_sums *sums)
{
	uint32_t cpus = usable_cpus(finder->view->profile);
	uint64_t serial_ns = sums->ns.count > 1 ? sums->ns.items[1] : 0, crowded_ns = 0;
	for (size_t level = 0; level < sums->ns.count; level++)
		crowded_ns +=
			utilization_of(level, cpus) == UTILIZATION_OVER ? sums->ns.items[level] : 0;
	// Only a part of it counts, so that a wait which causes it comes first.
	if (cpus > 1 && is_notable(finder, serial_ns, LEAST_SERIAL_PERCENT))
		add_finding(finder, "Serial Share", serial_ns / 4,
			    "Only one thread ran for %.0f%% of the time (%.3f s), with %" PRIu32
			    " CPUs to use.",
			    percent_of(serial_ns, sums->total_ns), seconds(serial_ns), cpus);
	if (is_notable(finder, crowded_ns, LEAST_CROWDED_PERCENT))
		add_finding(finder, "Oversubscription", 0,
			    "More threads were ready to run than the %" PRIu32
			    " usable CPU%s for %.0f%% of the time.",
			    cpus, cpus > 1 ? "s" : "", percent_of(crowded_ns, sums->total_ns));
}

static void find_imbalance(struct finder *finder, const struct amounts *total)
{
	struct view *view = finder->view;
	uint64_t ready_ns = named_amount(view->catalog, preempted_stream.sum, total);
	bool is_polled = profile_info(view->profile, INFO_HEAVIEST_SAMPLE_NS);
	uint64_t doubt_ns = is_polled ? ready_ns * MOST_MISPLACED_PERCENT / 100 : 0;
	struct query query = {.filters = finder->report->query.filters};
	grouping_add(&query.grouping, &dimensions[DIMENSION_REGION]);
	scoped(answer) struct answer no_samples = {{view->catalog, view->profile}};
	scoped_vec struct span_sums sums = {0};
	sum_spans(&query, &no_samples, SPAN_REGION, (struct frame_thresholds){0}, &sums);
	const struct span_sum *worst = sums.list.items;
	vec_for_each(sum, &sums.list)
		worst = sum->imbalance_ns > worst->imbalance_ns ? sum : worst;
	if (worst && worst->imbalance_ns > doubt_ns &&
	    is_notable(finder, worst->imbalance_ns, LEAST_LOSS_PERCENT))
		add_finding(finder, "Imbalanced Region", worst->imbalance_ns,
			    "The threads of %s have uneven work; sharing it evenly could save "
			    "%.3f s of its %.3f s.",
			    region_name(view, worst->origin.region), seconds(worst->imbalance_ns),
			    seconds(worst->total_ns));
}

static uint64_t active_ns_within(const struct profile *profile, const struct filters *filters)
{
	uint64_t end_ns = MIN(filters_end_ns(filters), profile->elapsed_ns);
	uint64_t begin_ns = MIN(filters->begin_ns, end_ns), active_ns = end_ns - begin_ns;
	vec_for_each(pause, &profile->intervals) {
		if (pause->type == INTERVAL_PAUSE)
			active_ns -= CLAMP(pause->end_ns, begin_ns, end_ns) -
				     CLAMP(pause->begin_ns, begin_ns, end_ns);
	}
	return active_ns;
}

static int compare_losses(const void *left, const void *right)
{
	return COMPARE(((const struct finding *)right)->loss_ns,
		       ((const struct finding *)left)->loss_ns);
}

struct error *add_findings(struct report *report)
{
	const struct profile *profile = report->inputs->profile;
	if (!shows_waits(report->catalog) || report->options->hide_advice)
		return NULL;
	scoped(finder) struct finder finder = {report, &report->answers[0].view,
					       active_ns_within(profile, &report->query.filters)};
	struct query query = query_beside(report);
	query.with_companions = true;
	scoped(answer) struct answer all = {0};
	TRY(query_run(report->catalog, &query, &all));
	scoped_vec struct concurrency_sums sums = {0};
	sum_concurrency(report, &sums);
	find_starvation(&finder, &sums, &all.total);
	find_imbalance(&finder, &all.total);
	TRY(find_waits(&finder));
	find_poor_utilization(&finder, &sums);

	vec_sort_stable(&finder.findings, compare_losses);
	if (finder.findings.count)
		add_heading(report, "Findings");
	vec_for_each(finding, &finder.findings)
		add_item(report, 1, finding->name, text_value(finding->sentence));
	return NULL;
}
