#include "analysis/events/pmu/list.h"

#include "analysis/events/pmu/catalog.h"
#include "analysis/events/pmu/common.h"
#include "analysis/events/pmu/encode.h"
#include "analysis/events/pmu/sysfs.h"
#include "base/cleanup.h"
#include "base/intern.h"
#include "base/macros.h"
#include "base/text.h"

#include <linux/perf_event.h>

struct event_listing {
	const struct pmu_machine *machine;
	event_visitor *visit;
	void *context;
	enum event_source source;
	struct intern_pool seen; // names, folded
};

static void list_one(void *context, const char *name, const char *description)
{
	struct event_listing *listing = context;
	scoped_free char *folded = name_folded(name);
	size_t count = listing->seen.entries.count;
	intern_string(&listing->seen, folded);
	if (listing->seen.entries.count > count)
		listing->visit(listing->context,
			       &(struct listed_event){name, description, listing->source});
}

static void list_if_basic(struct event_listing *listing, const char *name, const char *description)
{
	struct planned_event event = {0};
	if (encode_basic_event(listing->machine, name, &event))
		list_one(listing, name, description);
}

static void list_common(struct event_listing *listing)
{
	for (size_t i = 0; i < common_event_count; i++) {
		const struct common_event *event = &common_events[i];
		listing->source =
			event->type == PERF_TYPE_SOFTWARE ? SOURCE_SOFTWARE : SOURCE_COMMON;
		list_if_basic(listing, event->name, event->description);
		for (size_t j = 0; j < COUNT_OF(event->aliases) && event->aliases[j]; j++) {
			const char *alias = event->aliases[j];
			const char *equivalent = equivalent_event(alias, listing->machine->vendor);
			scoped_free char *same =
				xasprintf("The same as %s", equivalent ? equivalent : event->name);
			list_if_basic(listing, alias, same);
		}
	}
}

static void list_pmu(struct event_listing *listing, const char *pmu)
{
	scoped(strings) struct strings events =
		pmu_machine_folder(listing->machine, PMU_DEVICES "/%s/events", pmu);
	vec_for_each(event, &events) {
		scoped_free char *terms = pmu_machine_file(
			listing->machine, PMU_DEVICES "/%s/events/%s", pmu, *event);
		scoped_free char *full = xasprintf("%s/%s/", pmu, *event);
		if (terms && !strchr(*event, '.'))
			list_one(listing, listing->source == SOURCE_CPU ? *event : full, terms);
	}
}

static void list_cpu(struct event_listing *listing)
{
	const struct pmu_machine *machine = listing->machine;
	listing->source = SOURCE_CPU;
	const struct model_event *event;
	for (unsigned i = 0; (event = cpu_model_event(machine->model, i)); i++)
		list_one(listing, event->name, event->description);
	if (machine->core_count)
		catalog_visit(list_one, listing);
	for (size_t i = 0; i < machine->core_count; i++)
		list_pmu(listing, machine->cores[i].name);
}

static void list_other_pmus(struct event_listing *listing)
{
	const struct pmu_machine *machine = listing->machine;
	listing->source = SOURCE_OTHER_PMU;
	scoped(strings) struct strings pmus = pmu_machine_folder(machine, PMU_DEVICES);
	vec_for_each(pmu, &pmus) {
		// One with a cpumask counts for a whole socket, and knows nothing of threads.
		scoped_free char *mask = pmu_machine_file(machine, PMU_DEVICES "/%s/cpumask", *pmu);
		bool is_core = false;
		for (size_t i = 0; i < machine->core_count; i++)
			is_core |= strcmp(*pmu, machine->cores[i].name) == 0;
		if (!mask && !is_core)
			list_pmu(listing, *pmu);
	}
}

static void list_tracepoints(struct event_listing *listing)
{
	const struct pmu_machine *machine = listing->machine;
	listing->source = SOURCE_TRACEPOINT;
	const char *folder;
	scoped_error struct error *err = tracepoint_folder(machine, &folder);
	if (err)
		return;
	scoped(strings) struct strings systems = pmu_machine_folder(machine, "%s", folder);
	vec_for_each(system, &systems) {
		scoped(strings) struct strings events =
			pmu_machine_folder(machine, "%s/%s", folder, *system);
		vec_for_each(event, &events) {
			scoped_free char *name = xasprintf("%s:%s", *system, *event);
			uint64_t id;
			if (tracepoint_id(machine, folder, name, &id))
				list_one(listing, name, "");
		}
	}
}

void pmu_list_events(const struct pmu_machine *machine, event_visitor *visit, void *context)
{
	struct event_listing listing = {.machine = machine, .visit = visit, .context = context};
	list_common(&listing);
	list_cpu(&listing);
	list_other_pmus(&listing);
	list_tracepoints(&listing);
	intern_pool_deinit(&listing.seen);
}
