#include "analysis/events/present/next_analysis.h"

#include "analysis/cpu/utilization.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "present/report/advice.h"
#include "present/report/summary.h"

#define HOTSPOTS "-collect hotspots"
#define THREADING "-collect threading"

// Of the CPUs that its threads could have kept busy.
enum { LEAST_BUSY_PERCENT = 60 };

// Gives a step all the high metrics that lead to it.
static void add_step_for(struct report *report, const char *options, const char *reason,
			 const struct high_metrics *high)
{
	scoped(buffer) struct buffer names = {0};
	vec_for_each(metric, &high->list) {
		if (strcmp((*metric)->next_options, options) == 0)
			buffer_printf(&names, "%s%s", names.size ? ", " : "", (*metric)->name);
	}
	scoped(buffer) struct buffer text = {0};
	buffer_printf(&text, "%s", reason);
	if (names.size)
		buffer_printf(&text, "%sIt shows the code behind the high %s.", *reason ? " " : "",
			      buffer_text(&names));
	if (!text.size)
		return;
	add_item(report, 1, "Run",
		 text_value(view_printf(&report->answers[0].view, "kelvin %s", options)));
	add_item(report, 2, "Why", text_value(buffer_text(&text)));
}

// A sentence, or "" if the CPUs were busy enough.
static const char *describe_idleness(struct report *report)
{
	const struct profile *profile = report->inputs->profile;
	struct answer *answer = &report->answers[0];
	uint64_t active_ns = profile->elapsed_ns - paused_ns(profile);
	if (!active_ns || filters_are_set(&report->query.filters))
		return "";
	// A process that only waits for its child is no idle worker.
	size_t workers = 1;
	vec_for_each(thread, &profile->threads)
		workers += !thread->continues &&
			   thread->tid != profile->processes.items[thread->process].pid;
	size_t cpus = MAX(MIN(workers, usable_cpus(profile)), 1);
	// Nor is a thread that was ready to run while other programs had the CPUs.
	scoped_vec struct concurrency_sums sums = {0};
	sum_concurrency(report, &sums);
	double busy = sums.total_ns ? sums.thread_ns / (double)sums.total_ns
				    : (double)lead_weight(&answer->total) / (double)active_ns;
	if (100 * busy / (double)cpus >= LEAST_BUSY_PERCENT)
		return "";
	return view_printf(&answer->view,
			   "The threads had work for %.2f of the %zu CPU%s that they could use. It "
			   "shows what they waited for.",
			   busy, cpus, cpus > 1 ? "s" : "");
}

static bool is_first_with_options(const struct high_metrics *high, size_t index)
{
	const char *options = high->list.items[index]->next_options;
	for (size_t i = 0; i < index; i++) {
		if (strcmp(high->list.items[i]->next_options, options) == 0)
			return false;
	}
	return strcmp(options, THREADING) != 0 && strcmp(options, HOTSPOTS) != 0;
}

void add_next_analysis(struct report *report, const struct high_metrics *high)
{
	if (!profile_is_snapshot(report->inputs->profile) || report->options->hide_advice)
		return;
	add_heading(report, "Next Analysis");
	add_step_for(report, THREADING, describe_idleness(report), high);
	for (size_t i = 0; i < high->list.count; i++) {
		if (is_first_with_options(high, i))
			add_step_for(report, high->list.items[i]->next_options, "", high);
	}
	add_step_for(report, HOTSPOTS, "It shows which functions and loops take the CPU time.",
		     high);
}
