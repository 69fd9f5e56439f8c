// libpfm4 is loaded only when a name needs it: relocating its tables would slow every start.
#include "analysis/events/pmu/catalog.h"
#include "base/cleanup.h"

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>

static struct {
	bool was_tried, is_loaded;
	__typeof__(pfm_initialize) *initialize;
	__typeof__(pfm_get_pmu_info) *get_pmu_info;
	__typeof__(pfm_get_event_next) *get_event_next;
	__typeof__(pfm_get_event_info) *get_event_info;
	__typeof__(pfm_get_event_attr_info) *get_event_attr_info;
	__typeof__(pfm_get_os_event_encoding) *get_os_event_encoding;
	pfm_pmu_info_t cores[MOST_CORE_TYPES];
	size_t core_count;
} pfm;

// The installed library may know more PMUs than the header did.
enum { MOST_PMU_IDS = 4096 };

#define BIND(library, name) (pfm.name = (__typeof__(pfm.name))dlsym(library, "pfm_" #name))

static void load(void)
{
	if (pfm.was_tried)
		return;
	pfm.was_tried = true;
	void *library = dlopen("libpfm.so.4", RTLD_NOW);
	pfm.is_loaded = library && BIND(library, initialize) && BIND(library, get_pmu_info) &&
			BIND(library, get_event_next) && BIND(library, get_event_info) &&
			BIND(library, get_event_attr_info) && BIND(library, get_os_event_encoding);
	if (!pfm.is_loaded || pfm.initialize() != PFM_SUCCESS)
		return;
	for (int id = 0; id < MOST_PMU_IDS && pfm.core_count < MOST_CORE_TYPES; id++) {
		pfm_pmu_info_t pmu = {.size = sizeof(pmu)};
		// Intel's architectural events only repeat some of the model's own.
		if (pfm.get_pmu_info((pfm_pmu_t)id, &pmu) == PFM_SUCCESS && pmu.is_present &&
		    pmu.type == PFM_PMU_TYPE_CORE && pmu.pmu != PFM_PMU_INTEL_X86_ARCH)
			pfm.cores[pfm.core_count++] = pmu;
	}
}

// libpfm4 4.13 leaves out the event code of the general-purpose TOPDOWN events. The kernel would
// take the rest for a fixed counter, and count something else.
static uint64_t repaired(const char *name, uint64_t config)
{
	enum { TOPDOWN_CODE = 0xa4, CODE_BITS = 0xff, FIXED_METRIC_BIT = 0x8000 };
	bool is_general = strcasestr(name, "TOPDOWN.") == name && strcasestr(name, "_SLOTS");
	return is_general && !(config & (CODE_BITS | FIXED_METRIC_BIT)) ? config | TOPDOWN_CODE
									: config;
}

void catalog_encode(const char *name, struct planned_event *event)
{
	load();
	for (size_t i = 0; i < pfm.core_count; i++) {
		scoped_free char *full = xasprintf("%s::%s", pfm.cores[i].name, name);
		struct perf_event_attr attr = {.size = sizeof(attr)};
		pfm_perf_encode_arg_t result = {.attr = &attr, .size = sizeof(result)};
		if (pfm.get_os_event_encoding(full, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
					      &result) == PFM_SUCCESS)
			event->encodings[event->encoding_count++] = (struct event_encoding){
				attr.type, repaired(name, attr.config), attr.config1, attr.config2};
	}
}

static void visit_event(const pfm_event_info_t *event, catalog_visitor *visit, void *context)
{
	bool has_masks = false;
	for (int i = 0; i < event->nattrs; i++) {
		pfm_event_attr_info_t mask = {.size = sizeof(mask)};
		if (pfm.get_event_attr_info(event->idx, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		scoped_free char *name = xasprintf("%s.%s", event->name, mask.name);
		visit(context, name, mask.desc);
		has_masks = true;
	}
	if (!has_masks)
		visit(context, event->name, event->desc);
}

void catalog_visit(catalog_visitor *visit, void *context)
{
	load();
	for (size_t i = 0; i < pfm.core_count; i++) {
		for (int id = pfm.cores[i].first_event; id != -1; id = pfm.get_event_next(id)) {
			pfm_event_info_t event = {.size = sizeof(event)};
			if (pfm.get_event_info(id, PFM_OS_NONE, &event) == PFM_SUCCESS)
				visit_event(&event, visit, context);
		}
	}
}

const char *catalog_absence(void)
{
	load();
	if (!pfm.is_loaded)
		return "the CPU's own event names need libpfm4: run 'sudo apt install libpfm4' or "
		       "'sudo dnf install libpfm'";
	return pfm.core_count ? NULL
			      : "libpfm4 does not know this CPU: update it, or give events as in "
				"cpu/event=0xd1,umask=0x20/";
}
