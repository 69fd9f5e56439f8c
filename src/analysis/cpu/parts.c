#include "analysis/cpu/parts.h"

#include "analysis/cpu/utilization.h"
#include "base/info_keys.h"
#include "present/report/advice.h"

// None is idle, since a thread that runs counts itself.
#define LEVEL_PART(utilization) ((utilization)-UTILIZATION_POOR)
#define LEVEL_BIT(name) (1U << (QUANTITY_LEVEL_PARTS + LEVEL_PART(UTILIZATION_##name) - 1))

_Static_assert(EFFORT_OVERHEAD + 1 == STACK_PARTS && LEVEL_PART(UTILIZATIONS) == LEVEL_PARTS,
	       "each part has its quantity");

void divide_cpu_time(struct catalog *catalog)
{
	const struct profile *profile = catalog->profile;
	if (!leads_with_cpu_time(catalog))
		return;
	const struct metric parts[] = {
		{"CPU Time:Effective Time", "Effective Time", METRIC_IS_PART, EFFECTIVE_TERMS},
		{SPIN_TIME, "Spin Time", METRIC_IS_TELLING_PART, SPIN_TERMS},
		{OVERHEAD_TIME, "Overhead Time", METRIC_IS_PART, OVERHEAD_TERMS},
		{"CPU Time:Idle", "Idle", METRIC_IS_RARE_PART},
		{"CPU Time:Poor",
		 "Poor",
		 METRIC_IS_RARE_PART,
		 {LEAD_TERMS.added, LEVEL_BIT(OK) | LEVEL_BIT(IDEAL) | LEVEL_BIT(OVER)}},
		{"CPU Time:Ok", "Ok", METRIC_IS_RARE_PART, {LEVEL_BIT(OK)}},
		{"CPU Time:Ideal", "Ideal", METRIC_IS_RARE_PART, {LEVEL_BIT(IDEAL)}},
		{"CPU Time:Over", "Over", METRIC_IS_RARE_PART, {LEVEL_BIT(OVER)}},
	};
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		struct metric part = parts[i];
		part.stream = catalog->lead;
		part.is_estimated = part.role == METRIC_IS_RARE_PART &&
				    profile_info(profile, INFO_ESTIMATED_CONCURRENCY);
		if (part.role == METRIC_IS_RARE_PART && was_imported(profile))
			part.cure =
				"'-collect hotspots': an import does not say how many threads ran";
		vec_push(&catalog->metrics, part);
	}
	catalog->part_of_stack = efforts_of_stacks(profile);
	uint32_t cpus = usable_cpus(profile);
	for (size_t threads = 0, end = concurrency_levels(profile); threads < end; threads++)
		vec_push(&catalog->part_of_level,
			 LEVEL_PART(utilization_of(MAX(threads, 1), cpus)));
}
