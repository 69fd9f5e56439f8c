#include "analysis/cpu/utilization.h"

#include "base/clock.h"
#include "base/info_keys.h"
#include "present/report/summary.h"

enum { MOST_LEVELS = 1 << 16 };
enum { MOST_BARS = 16, WIDEST_BAR = 30, NARROW_BAR = 10, ROOM_FOR_WIDEST_BAR = 80 };

static const char *const utilization_names[UTILIZATIONS] = {"Idle", "Poor", "Ok", "Ideal", "Over"};

size_t concurrency_levels(const struct profile *profile)
{
	return 1 + MIN(2 * (size_t)usable_cpus(profile) + 1, (size_t)MOST_LEVELS);
}

void sum_concurrency(const struct report *report, struct concurrency_sums *sums)
{
	const struct profile *profile = report->inputs->profile;
	const struct filters *filters = &report->query.filters;
	uint64_t highest = concurrency_levels(profile) - 1;
	vec_for_each(part, &profile->concurrency) {
		uint64_t from_ns = MAX(part->begin_ns, filters->begin_ns);
		uint64_t to_ns = MIN(part->end_ns, filters_end_ns(filters));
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
	const char *name = view_printf(view, "%s thread%s (%s)", range, last == 1 ? "" : "s",
				       utilization_names[utilization_of(first, cpus)]);
	add_item_as(report, 2, name, ns_value((double)ns), "%.3fs %5.1f%%%s%.*s",
		    (double)ns / NS_PER_SECOND, 100 * share, cells ? " " : "", cells,
		    "##############################");
}

struct error *add_utilization(struct report *report)
{
	scoped_vec struct concurrency_sums sums = {0};
	sum_concurrency(report, &sums);
	if (!sums.total_ns)
		return NULL;
	size_t cpus = usable_cpus(report->inputs->profile);
	uint64_t serial_ns = sums.ns.count > 1 ? sums.ns.items[1] : 0;
	add_heading(report, "CPU Utilization");
	const char *how = profile_info(report->inputs->profile, INFO_ESTIMATED_CONCURRENCY);
	if (how)
		add_item(report, 1, "Estimated", text_value(how));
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
	return NULL;
}
