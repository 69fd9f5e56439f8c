// The events that each analysis needs on this CPU. None is precise: a metric divides one event by
// another, and most have no precise form.
#include "analysis/events/pmu/common.h"
#include "analysis/events/pmu/encode.h"
#include "analysis/events/pmu/pmu.h"
#include "base/macros.h"

// For each miss rate, the first that the CPU has: Intel's events or their equivalents, and then the
// kernel's nearest.
static const char *const miss_events[][3] = {
	{"BR_INST_RETIRED.ALL_BRANCHES", "branches"},
	{"BR_MISP_RETIRED.ALL_BRANCHES", "branch-misses"},
	{"L1D.REPLACEMENT", "MEM_LOAD_RETIRED.L1_MISS", "L1-dcache-load-misses"},
	{"LONGEST_LAT_CACHE.MISS", "LLC-load-misses"},
	{"DTLB_LOAD_MISSES.WALK_COMPLETED", "dTLB-load-misses"},
	{"ITLB_MISSES.WALK_COMPLETED", "iTLB-load-misses"},
};

static const char *const software_events[] = {"page-faults", "major-faults", "context-switches",
					      "cpu-migrations"};

static bool add_event(const struct pmu_machine *machine, const char *name, struct event_plan *plan)
{
	struct planned_event event = {.is_optional = true};
	if (!encode_basic_event(machine, name, &event))
		return false;
	event.name = xstrdup(name);
	vec_push(plan, event);
	return true;
}

static void add_cpi(const struct pmu_machine *machine, struct event_plan *plan)
{
	add_event(machine, "CPU_CLK_UNHALTED.THREAD", plan);
	add_event(machine, "INST_RETIRED.ANY", plan);
}

static void add_exploration(const struct pmu_machine *machine, struct event_plan *plan)
{
	add_cpi(machine, plan);
	for (size_t i = 0; machine->model && i < MODEL_EVENT_LISTS; i++) {
		const struct model_event *event = machine->model->top_down[i];
		for (; event && event->name; event++)
			add_event(machine, event->name, plan);
	}
	for (size_t i = 0; i < COUNT_OF(miss_events); i++) {
		for (size_t j = 0; j < COUNT_OF(miss_events[i]) && miss_events[i][j]; j++) {
			const char *name = miss_events[i][j];
			if (add_event(machine, equivalent_event(name, machine->vendor) ?: name,
				      plan))
				break;
		}
	}
}

static void add_software(const struct pmu_machine *machine, struct event_plan *plan)
{
	for (size_t i = 0; i < COUNT_OF(software_events); i++)
		add_event(machine, software_events[i], plan);
}

void pmu_plan_analysis(const struct pmu_machine *machine, const char *analysis,
		       struct event_plan *plan)
{
	if (strcmp(analysis, "hotspots") == 0) {
		add_cpi(machine, plan);
	} else if (strcmp(analysis, "uarch-exploration") == 0) {
		add_exploration(machine, plan);
		if (!machine->core_count)
			add_software(machine, plan);
	} else if (strcmp(analysis, "performance-snapshot") == 0) {
		size_t first = plan->count;
		add_exploration(machine, plan);
		add_software(machine, plan);
		for (size_t i = first; i < plan->count; i++)
			plan->items[i].period = 0;
	}
}
