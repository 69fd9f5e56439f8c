// What reports say of CPU time beyond its sum.
#include "analysis/cpu/balance.h"
#include "analysis/cpu/parts.h"
#include "analysis/cpu/utilization.h"
#include "present/report/advice.h"
#include "present/report/summary.h"

static void add_efforts(struct report *report)
{
	const struct amounts *total = &report->answers[0].total;
	if (table_is_text(&report->table) &&
	    terms_amount(EFFECTIVE_TERMS, total) == lead_weight(total))
		return;
	vec_for_each(metric, &report->catalog->metrics) {
		if (metric->role == METRIC_IS_PART || metric->role == METRIC_IS_TELLING_PART)
			add_item(report, 2, metric->brief,
				 ns_value((double)terms_amount(metric->terms, total)));
	}
}

static struct error *add_cpu_time(struct report *report)
{
	const struct profile *profile = report->inputs->profile;
	if (!leads_with_cpu_time(report->catalog) || profile_info(profile, INFO_NO_CPU_TIME)) {
		add_item(report, 1, "CPU Time", (struct value){0});
		return NULL;
	}
	bool is_filtered = filters_are_set(&report->query.filters);
	double cpu_time_ns = (double)lead_weight(&report->answers[0].total);
	uint64_t active_ns = profile->elapsed_ns - paused_ns(profile);
	add_item_as(report, 1, "CPU Time", ns_value(cpu_time_ns), "%.3fs%s",
		    cpu_time_ns / NS_PER_SECOND, is_filtered ? " (filtered)" : "");
	add_efforts(report);
	if (!active_ns || is_filtered || profile_info(profile, INFO_RUNS))
		return NULL;
	double cpus = cpu_time_ns / (double)active_ns;
	add_item_as(report, 1, "Average CPU Utilization", ratio_value(cpus), "%.2f CPUs", cpus);
	return NULL;
}

static void warn_if_too_short(const struct report_options *options,
			      const struct report_input *input, const struct answer *answer)
{
	uint64_t cpu_time_ns = lead_weight(&answer->total);
	const struct profile *profile = input->profile;
	uint64_t interval_ns = info_number(profile, INFO_INTERVAL_NS) ?: NS_PER_MS;
	uint64_t enough_ns = FEWEST_USEFUL_SAMPLES * interval_ns;
	uint64_t paused = paused_ns(profile), active_ns = profile->elapsed_ns - paused;
	// Other streams, counts and calls are measured, however few the samples.
	if (cpu_time_ns >= enough_ns || profile->streams.count > 1 || profile->events.count ||
	    profile->call_counts.count || (cpu_time_ns && options->hide_advice))
		return;
	const char *collector = profile_info(profile, INFO_COLLECTOR_TYPE) ?: "";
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
		     "time in %.3f s; profile it under load, attach to the process that does its "
		     "work, or see what it waited for with '-collect threading'",
		     input->path, seconds(cpu_time_ns), seconds(active_ns));
	else if (strcmp(collector, COLLECTOR_TYPE_SIGNAL) == 0)
		warn(options,
		     "the run in %s was too short to sample: it used %.1f ms of CPU time, and the "
		     "signal sampler cannot sample more often than the kernel ticks; give it more "
		     "work",
		     input->path, (double)cpu_time_ns / NS_PER_MS);
	else
		warn(options,
		     "the run in %s was too short to sample: it used %.1f ms of CPU time, and a "
		     "sample is taken every %.2g ms; give it more work, or collect with '-knob "
		     "sampling-interval=%.1g'",
		     input->path, (double)cpu_time_ns / NS_PER_MS, (double)interval_ns / NS_PER_MS,
		     MAX((double)interval_ns / NS_PER_MS / 10, 0.01));
}

const struct analysis_presentation cpu_presentation = {
	.declarations.divide_lead = divide_cpu_time,
	.summary = {[SUMMARY_TIMES] = add_cpu_time,
		    [SUMMARY_RANKS] = add_balance,
		    [SUMMARY_HISTOGRAMS] = add_utilization},
	.advise = warn_if_too_short,
};
