// Which CPU this is, and which of the kernel's PMUs count for its cores.
#pragma once

#include "analysis/events/pmu/models.h"
#include "base/text.h"
#include "collect/perf/event_plan.h"

#define PMU_DEVICES "/sys/bus/event_source/devices"

struct core_pmu {
	char *name; // "cpu", "cpu_atom", "armv8_pmuv3_0"
	uint32_t type;
};

struct pmu_machine {
	const char *root; // what stands before /sys and /proc
	enum cpu_vendor vendor;
	const struct cpu_model *model; // or NULL
	struct core_pmu cores[MOST_CORE_TYPES];
	size_t core_count; // 0 without counters
	bool is_virtual;
};

// `root` is "" for this machine, and must outlast the result.
void pmu_machine_read(const char *root, struct pmu_machine *machine);
void pmu_machine_deinit(struct pmu_machine *machine);

// NULL if it has counters; otherwise why not, and the cure.
struct error *pmu_machine_check(const struct pmu_machine *machine);

// A small file under the machine's root, without its last newline; or NULL with errno set.
char *pmu_machine_file(const struct pmu_machine *machine, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

// As list_folder, under the machine's root.
struct strings pmu_machine_folder(const struct pmu_machine *machine, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
