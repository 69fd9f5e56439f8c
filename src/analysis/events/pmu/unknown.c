#include "analysis/events/pmu/unknown.h"

#include "analysis/events/pmu/catalog.h"
#include "analysis/events/pmu/common.h"
#include "analysis/events/pmu/encode.h"
#include "analysis/events/pmu/list.h"
#include "analysis/events/pmu/sysfs.h"
#include "base/cleanup.h"
#include "base/text.h"

#define SEE_LIST "-event-list shows what this machine has"

enum { MOST_SUGGESTIONS = 3 };

// The nearest names first.
struct nearest_names {
	const char *typed;
	struct {
		char *name;
		size_t distance;
	} best[MOST_SUGGESTIONS + 1];
};

static void offer(void *context, const struct listed_event *event)
{
	struct nearest_names *nearest = context;
	struct suggestion suggestion = {.typed = nearest->typed};
	suggestion_offer(&suggestion, event->name);
	if (!suggestion.nearest)
		return;
	size_t at = MOST_SUGGESTIONS;
	for (; at && (!nearest->best[at - 1].name ||
		      nearest->best[at - 1].distance > suggestion.distance);
	     at--)
		nearest->best[at] = nearest->best[at - 1];
	nearest->best[at].name = xstrdup(event->name);
	nearest->best[at].distance = suggestion.distance;
	free(take_pointer(&nearest->best[MOST_SUGGESTIONS].name));
}

static void append_nearest(const struct pmu_machine *machine, const char *name, struct buffer *out)
{
	struct nearest_names nearest = {.typed = name};
	pmu_list_events(machine, offer, &nearest);
	for (size_t i = 0; i < MOST_SUGGESTIONS && nearest.best[i].name; i++) {
		buffer_printf(out, "%s'%s'", i ? " or " : "", nearest.best[i].name);
		free(nearest.best[i].name);
	}
}

static struct error *without_counters(const struct pmu_machine *machine)
{
	struct error *err = pmu_machine_check(machine);
	scoped_free char *cure = take_pointer(&err->hint);
	return error_with_hint(err,
			       "%s. Software events such as page-faults, context-switches and "
			       "cpu-clock work here, as does -collect hotspots; " SEE_LIST,
			       cure);
}

struct error *explain_unknown_modifier(const char *modifier)
{
	return error_with_hint(error_usage("unknown modifier '%s'", modifier),
			       "the modifiers are sa=N, u, k, p, pp, ppp, P, usr, os, precise, "
			       "cmask=N, inv, edge and any=yes");
}

// "A:B" that is no event may be an event with a wrong modifier, or a tracepoint out of reach.
static struct error *explain_colon(const struct pmu_machine *machine, const char *name)
{
	size_t length = strcspn(name, ":");
	if (!name[length])
		return NULL;
	scoped_free char *head = xstrndup(name, length);
	struct planned_event event = {0};
	uint64_t code;
	if (common_event_named(head) || parse_raw_code(head, &code) ||
	    encode_basic_event(machine, head, &event))
		return explain_unknown_modifier(name + length + 1);
	const char *folder;
	bool is_like_tracepoint = !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-:")];
	return is_like_tracepoint ? tracepoint_folder(machine, &folder) : NULL;
}

struct error *explain_unknown_event(const struct pmu_machine *machine, const char *name)
{
	TRY(explain_colon(machine, name));
	uint64_t code;
	const struct common_event *common = common_event_named(name);
	if (!machine->core_count && (common || parse_raw_code(name, &code)))
		return without_counters(machine);
	if (common && strcmp(common->name, "ref-cycles") == 0)
		return error_with_hint(
			error_new("this CPU has no counter of reference cycles"),
			"use CPU_CLK_UNHALTED.THREAD for cycles, or cpu-clock for time");
	const char *equivalent = equivalent_event(name, machine->vendor);
	if (equivalent && machine->core_count)
		return error_with_hint(error_new("this CPU lacks its equivalent, %s", equivalent),
				       SEE_LIST);
	if (common)
		return error_with_hint(error_new("its fields cannot be modified on this CPU"),
				       "give it by its code, as in cpu/event=0x3c,cmask=1/");

	scoped(buffer) struct buffer nearest = {0};
	append_nearest(machine, name, &nearest);
	if (nearest.size)
		return error_with_hint(error_usage("no such event"), "did you mean %s?",
				       buffer_text(&nearest));
	if (!machine->core_count && !strchr(name, ':'))
		return error_with_prefix(without_counters(machine), "it is no software event");
	const char *absence = machine->core_count ? catalog_absence() : NULL;
	return error_with_hint(error_usage("no such event"), "%s%s" SEE_LIST,
			       absence ? absence : "", absence ? "; " : "");
}

struct error *explain_unknown_pmu(const struct pmu_machine *machine, const char *pmu)
{
	if (!machine->core_count && (starts_with(pmu, "cpu") || starts_with(pmu, "armv")))
		return without_counters(machine);
	scoped(strings) struct strings pmus = pmu_machine_folder(machine, PMU_DEVICES);
	return error_unknown_name("PMU", pmu, (const char *const *)pmus.items, pmus.count);
}
