// The -event-list action, which also answers -knob event-config=?.
#include "analysis/events/pmu/catalog.h"
#include "analysis/events/pmu/encode.h"
#include "analysis/events/pmu/list.h"
#include "analysis/events/pmu/sysfs.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "cli/actions.h"
#include "cli/common/messages.h"
#include "collect/perf/perf_access.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>

static const char *const source_names[] = {
	[SOURCE_COMMON] = "hardware", [SOURCE_SOFTWARE] = "software",	  [SOURCE_CPU] = "hardware",
	[SOURCE_OTHER_PMU] = "other", [SOURCE_TRACEPOINT] = "tracepoint",
};

struct printer {
	const struct pmu_machine *machine;
	const char *pattern; // for names, folded
	const char *word;    // as typed, which may name a source
	size_t count;
};

// The kernel has its common names on every CPU, and tells only on trying which of them count.
static bool is_refused(const struct pmu_machine *machine, const char *name)
{
	struct planned_event event = {0};
	encode_basic_event(machine, name, &event);
	for (size_t i = 0; i < event.encoding_count; i++) {
		struct perf_event_attr attr =
			perf_attr_of(event.encodings[i].type, event.encodings[i].config);
		scoped_fd int fd = perf_open(&attr, 0, -1);
		if (fd >= 0 || (errno != ENOENT && errno != EINVAL && errno != EOPNOTSUPP))
			return false;
	}
	return true;
}

static void print_event(void *context, const struct listed_event *event)
{
	struct printer *printer = context;
	const char *source = source_names[event->source];
	scoped_free char *name = name_folded(event->name);
	if ((fnmatch(printer->pattern, name, 0) != 0 && !names_equal(printer->word, source)) ||
	    (event->source == SOURCE_COMMON && is_refused(printer->machine, event->name)))
		return;
	printf("%-44s %-*s%s\n", event->name, *event->description ? 12 : 0, source,
	       event->description);
	printer->count++;
}

static void say_what_is_missing(const char *what, struct error *err)
{
	if (err)
		say(MESSAGE_INFO, "no %s are listed: %s; %s", what, err->message, err->hint);
	error_free(err);
}

struct error *action_event_list(const struct arguments *arguments)
{
	const char *typed =
		arguments->list_choices ? "*" : argument_text(arguments, ACTION_EVENT_LIST);
	scoped(pmu_machine) struct pmu_machine machine = {0};
	pmu_machine_read("", &machine);
	scoped_free char *word = name_folded(typed);
	scoped_free char *pattern = strpbrk(word, "*?[") ? xstrdup(word) : xasprintf("*%s*", word);
	struct printer printer = {&machine, pattern, word};
	pmu_list_events(&machine, print_event, &printer);
	fflush(stdout);

	if (!printer.count)
		say(MESSAGE_WARNING, "no event matches '%s'; -event-list alone shows them all",
		    typed);
	if (printer.count && strcmp(typed, "*") != 0)
		return NULL;
	const char *folder;
	say_what_is_missing("hardware events", pmu_machine_check(&machine));
	if (machine.core_count && catalog_absence())
		say(MESSAGE_INFO, "%s", catalog_absence());
	say_what_is_missing("tracepoints", tracepoint_folder(&machine, &folder));
	return NULL;
}
