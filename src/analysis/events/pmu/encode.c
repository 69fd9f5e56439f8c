#include "analysis/events/pmu/encode.h"

#include "analysis/events/pmu/catalog.h"
#include "analysis/events/pmu/common.h"
#include "analysis/events/pmu/sysfs.h"
#include "analysis/events/pmu/unknown.h"
#include "base/cleanup.h"
#include "base/text.h"

#include <linux/perf_event.h>

enum { PMU_TYPE_SHIFT = 32 };

static void add_encoding(struct planned_event *event, uint32_t type, uint64_t config)
{
	event->encodings[event->encoding_count++] = (struct event_encoding){type, config};
}

static bool is_hybrid_x86(const struct pmu_machine *machine)
{
	return machine->vendor != VENDOR_ARM && machine->core_count > 1;
}

// On Arm the kernel finds each CPU's PMU by itself, and older ones refuse to be told.
static void encode_common(const struct pmu_machine *machine, const struct common_event *common,
			  struct planned_event *event)
{
	if (common->type == PERF_TYPE_SOFTWARE || !is_hybrid_x86(machine)) {
		add_encoding(event, common->type, common->config);
		return;
	}
	for (size_t i = 0; i < machine->core_count; i++)
		add_encoding(event, common->type,
			     common->config | (uint64_t)machine->cores[i].type << PMU_TYPE_SHIFT);
}

static void encode_from_model(const struct pmu_machine *machine, const char *name,
			      struct planned_event *event)
{
	const struct model_event *known;
	for (unsigned i = 0; (known = cpu_model_event(machine->model, i)); i++) {
		for (size_t j = 0; names_equal(name, known->name) && j < machine->core_count; j++) {
			if (!is_hybrid_x86(machine) ||
			    strcmp(machine->cores[j].name, "cpu_core") == 0)
				add_encoding(event, machine->cores[j].type, known->config);
			else if (known->efficient_config)
				add_encoding(event, machine->cores[j].type,
					     known->efficient_config);
		}
	}
}

static void encode_from_sysfs(const struct pmu_machine *machine, const char *name,
			      struct planned_event *event)
{
	for (size_t i = 0; i < machine->core_count; i++) {
		const struct core_pmu *core = &machine->cores[i];
		scoped_free char *terms = sysfs_event_terms(machine, core->name, name);
		if (!terms)
			continue;
		struct event_encoding encoding = {core->type};
		scoped_error struct error *err =
			sysfs_apply_terms(machine, core->name, name, &encoding);
		if (!err)
			event->encodings[event->encoding_count++] = encoding;
	}
}

// Only Intel's cores count at the nominal frequency.
static bool lacks_common(const struct pmu_machine *machine, const struct common_event *common)
{
	if (common->type == PERF_TYPE_SOFTWARE)
		return false;
	return !machine->core_count ||
	       (machine->vendor != VENDOR_INTEL && strcmp(common->name, "ref-cycles") == 0);
}

// By the tables here, or else by sysfs. `has_terms` says that fields are to be modified afterwards.
static bool encode_native(const struct pmu_machine *machine, const char *name, bool has_terms,
			  struct planned_event *event)
{
	const struct common_event *common = common_event_named(name);
	event->period = common ? common->period : period_for_name(name);
	event->uses_counter = !common || common->type != PERF_TYPE_SOFTWARE;
	event->needs_kernel = common && common->needs_kernel;
	if (common && lacks_common(machine, common))
		return false;
	if (common && !(has_terms && event->uses_counter))
		encode_common(machine, common, event);
	else
		encode_from_model(machine, name, event);
	// A common event's code has no fields to modify, but sysfs gives the CPU's own.
	if (!event->encoding_count)
		encode_from_sysfs(machine, common ? common->name : name, event);
	return event->encoding_count;
}

bool encode_basic_event(const struct pmu_machine *machine, const char *name,
			struct planned_event *event)
{
	const char *equivalent = equivalent_event(name, machine->vendor);
	return encode_native(machine, equivalent ? equivalent : name, false, event);
}

static bool encode_name(const struct pmu_machine *machine, const char *name, bool has_terms,
			struct planned_event *event)
{
	const char *equivalent = equivalent_event(name, machine->vendor);
	if (encode_native(machine, equivalent ? equivalent : name, has_terms, event))
		return true;
	if (!machine->core_count)
		return false;
	uint64_t code;
	if (parse_raw_code(name, &code)) {
		for (size_t i = 0; i < machine->core_count; i++)
			add_encoding(event, machine->cores[i].type, code);
		return true;
	}
	catalog_encode(equivalent ? equivalent : name, event);
	return event->encoding_count;
}

// libpfm4 writes a colon for a dot, and VTune adds a suffix to the precise form of an event.
static bool encode_spelling(const struct pmu_machine *machine, const char *typed, bool has_terms,
			    struct planned_event *event)
{
	scoped_free char *name = xstrdup(typed);
	for (char *colon = name; (colon = strchr(colon, ':'));)
		*colon = '.';
	if (encode_name(machine, name, has_terms, event))
		return true;
	const char *suffix = strrchr(name, '_');
	if (!suffix || !names_equal(suffix, PRECISE_SUFFIX))
		return false;
	scoped_free char *stem = xstrndup(name, (size_t)(suffix - name));
	return encode_name(machine, stem, has_terms, event);
}

static bool encode_tracepoint(const struct pmu_machine *machine, const char *name,
			      struct planned_event *event)
{
	const char *folder;
	uint64_t id;
	scoped_error struct error *err = tracepoint_folder(machine, &folder);
	if (err || !tracepoint_id(machine, folder, name, &id))
		return false;
	// Those of system calls are recorded with the caller's registers.
	*event = (struct planned_event){.period = 1,
					.needs_kernel = !starts_with(name, "syscalls:")};
	add_encoding(event, PERF_TYPE_TRACEPOINT, id);
	return true;
}

// Each encoding takes the terms in the format of its own type of core.
static struct error *modify(const struct pmu_machine *machine, const char *terms,
			    struct planned_event *event)
{
	if (!event->uses_counter)
		return error_with_hint(
			error_usage("only a hardware event has the fields %s", terms + 1),
			"leave them out");
	for (size_t i = 0; i < event->encoding_count; i++) {
		const struct core_pmu *core = &machine->cores[0];
		for (size_t j = 0; j < machine->core_count; j++) {
			if (machine->cores[j].type == event->encodings[i].type)
				core = &machine->cores[j];
		}
		TRY(sysfs_apply_terms(machine, core->name, terms, &event->encodings[i]));
	}
	return NULL;
}

static struct error *encode_named(const struct pmu_machine *machine, const char *name,
				  const char *terms, struct planned_event *event)
{
	if (!encode_spelling(machine, name, *terms, event) &&
	    !encode_tracepoint(machine, name, event))
		return explain_unknown_event(machine, name);
	return *terms ? modify(machine, terms, event) : NULL;
}

static struct error *encode_for_pmu(const struct pmu_machine *machine, const char *pmu,
				    const char *terms, struct planned_event *event)
{
	event->period = period_for_name(terms);
	// "cpu" stands for every type of core, whatever the kernel calls them.
	for (size_t i = 0; i < machine->core_count; i++) {
		const struct core_pmu *core = &machine->cores[i];
		if (strcmp(pmu, "cpu") != 0 && strcmp(pmu, core->name) != 0)
			continue;
		event->uses_counter = true;
		add_encoding(event, core->type, 0);
		TRY(sysfs_apply_terms(machine, core->name, terms,
				      &event->encodings[event->encoding_count - 1]));
	}
	if (event->encoding_count)
		return NULL;
	uint32_t type;
	if (!sysfs_pmu_type(machine, pmu, &type))
		return explain_unknown_pmu(machine, pmu);
	add_encoding(event, type, 0);
	return sysfs_apply_terms(machine, pmu, terms, &event->encodings[0]);
}

struct error *encode_request(const struct pmu_machine *machine, struct event_spec *request,
			     struct planned_event *event)
{
	const char *name = buffer_text(&request->name), *terms = buffer_text(&request->terms);
	if (!request->pmu)
		return encode_named(machine, name, terms, event);
	if (*name)
		return explain_unknown_modifier(name + 1);
	if (common_event_named(request->pmu))
		return encode_named(machine, request->pmu, terms, event);
	return encode_for_pmu(machine, request->pmu, terms, event);
}
