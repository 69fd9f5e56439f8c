#include "analysis/events/pmu/sysfs.h"

#include "analysis/events/pmu/request.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "collect/os/container.h"

#include <errno.h>

enum { CONFIG_BITS = 64 };

bool sysfs_pmu_type(const struct pmu_machine *machine, const char *pmu, uint32_t *type)
{
	scoped_free char *text = pmu_machine_file(machine, PMU_DEVICES "/%s/type", pmu);
	if (text)
		*type = strtoul(text, NULL, 10);
	return text;
}

char *sysfs_event_terms(const struct pmu_machine *machine, const char *pmu, const char *name)
{
	scoped(strings) struct strings events =
		pmu_machine_folder(machine, PMU_DEVICES "/%s/events", pmu);
	vec_for_each(event, &events) {
		// The files with a dot hold units and scales.
		if (names_equal(*event, name) && !strchr(name, '.'))
			return pmu_machine_file(machine, PMU_DEVICES "/%s/events/%s", pmu, *event);
	}
	return NULL;
}

static uint64_t *config_named(const char *name, struct event_encoding *encoding)
{
	if (strcmp(name, "config") == 0)
		return &encoding->config;
	if (strcmp(name, "config1") == 0)
		return &encoding->config1;
	return strcmp(name, "config2") == 0 ? &encoding->config2 : NULL;
}

// Spreads the value over the bits of a format such as "config:0-7,32-35". False if it does not fit.
static bool set_field(char *format, uint64_t value, struct event_encoding *encoding)
{
	uint64_t *config = config_named(strsep(&format, ":"), encoding);
	for (char *range; config && (range = strsep(&format, ","));) {
		uint64_t bit = strtoull(range, &range, 10);
		uint64_t last = *range == '-' ? strtoull(range + 1, NULL, 10) : bit;
		for (; bit <= last && bit < CONFIG_BITS; bit++, value >>= 1)
			*config = (*config & ~(1ULL << bit)) | (value & 1) << bit;
	}
	return !value;
}

static struct error *unknown_term(const struct pmu_machine *machine, const char *pmu,
				  const char *name)
{
	scoped(strings) struct strings fields =
		pmu_machine_folder(machine, PMU_DEVICES "/%s/format", pmu);
	scoped(buffer) struct buffer all = {0};
	vec_for_each(field, &fields)
		buffer_printf(&all, ", %s", *field);
	return error_with_hint(error_usage("the PMU %s has no field or event '%s'", pmu, name),
			       "its fields are config%s; -event-list shows its events",
			       buffer_text(&all));
}

static struct error *apply_field(const struct pmu_machine *machine, const char *pmu, char *term,
				 struct event_encoding *encoding)
{
	const char *name = strsep(&term, "=");
	if (!term && parse_raw_code(name, &encoding->config))
		return NULL;
	uint64_t *whole = config_named(name, encoding);
	scoped_free char *format =
		pmu_machine_file(machine, PMU_DEVICES "/%s/format/%s", pmu, name);
	if (!whole && !format)
		return unknown_term(machine, pmu, name);
	uint64_t value = 1;
	if (term && !parse_event_number(term, &value))
		return error_with_hint(error_usage("%s=%s is not a number", name, term),
				       "write it in decimal, or in hexadecimal after 0x");
	if (whole)
		*whole = value;
	else if (!set_field(format, value, encoding))
		return error_with_hint(error_usage("%s=%s does not fit", name, term ? term : "1"),
				       PMU_DEVICES "/%s/format/%s gives its bits", pmu, name);
	return NULL;
}

struct error *sysfs_apply_terms(const struct pmu_machine *machine, const char *pmu,
				const char *terms, struct event_encoding *encoding)
{
	scoped_free char *copy = xstrdup(terms);
	for (char *rest = copy, *term; (term = strsep(&rest, ","));) {
		scoped_free char *named = sysfs_event_terms(machine, pmu, term);
		for (char *fields = named ? named : term, *field; (field = strsep(&fields, ","));) {
			// An event leaves "field=?" for the user to fill in.
			if (*field && !(named && strchr(field, '?')))
				TRY(apply_field(machine, pmu, field, encoding));
		}
	}
	return NULL;
}

struct error *tracepoint_folder(const struct pmu_machine *machine, const char **folder)
{
	static const char *const folders[] = {"/sys/kernel/tracing/events",
					      "/sys/kernel/debug/tracing/events"};
	bool is_forbidden = false;
	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		*folder = folders[i];
		scoped_free char *path = xasprintf("%s%s", machine->root, folders[i]);
		if (access(path, R_OK | X_OK) == 0)
			return NULL;
		is_forbidden |= errno == EACCES;
	}
	if (is_forbidden)
		return error_with_hint(error_new("this user may not read the kernel's tracepoints"),
				       "run Kelvin as root");
	return error_with_hint(error_new("tracefs, which lists the tracepoints, is not mounted"),
			       "run 'sudo mount -t tracefs nodev /sys/kernel/tracing'%s",
			       if_contained(" on the host, and start the container with '-v "
					    "/sys/kernel/tracing:/sys/kernel/tracing:ro' "
					    "(Kubernetes: a hostPath volume)"));
}

bool tracepoint_id(const struct pmu_machine *machine, const char *folder, const char *name,
		   uint64_t *id)
{
	const char *colon = strchr(name, ':');
	if (!colon)
		return false;
	scoped_free char *text = pmu_machine_file(machine, "%s/%.*s/%s/id", folder,
						  (int)(colon - name), name, colon + 1);
	return text && parse_unsigned(text, id);
}
