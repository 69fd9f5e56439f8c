// The CPUs that have metrics of their own, with the encodings of the events that those need.
// libpfm4 is often older than the CPU, and the remote agent has none.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum cpu_vendor { VENDOR_OTHER, VENDOR_INTEL, VENDOR_AMD, VENDOR_ARM };

struct cpu_identity {
	enum cpu_vendor vendor;
	unsigned family;
	unsigned model;	   // on Arm, the part number
	unsigned revision; // on Arm: 0x12 for r1p2
	bool has_smt;
};

struct model_event {
	const char *name;
	uint64_t config;
	const char *description;
	uint64_t efficient_config; // on a hybrid CPU's other cores; 0 if they lack the event
};

enum { MODEL_EVENT_LISTS = 2 };

// Each list ends with an empty entry, and may be NULL.
struct cpu_model {
	const char *name; // results store it, and the formulas of src/query go by it
	const struct model_event *top_down[MODEL_EVENT_LISTS];
	const struct model_event *misses;
	const char *
		precise_codes; // the only event codes with precise forms, or NULL for no such limit
};

// NULL for any other CPU.
const struct cpu_model *cpu_model_of(const struct cpu_identity *cpu);
// The model's events in turn, and then NULL.
const struct model_event *cpu_model_event(const struct cpu_model *model, unsigned index);
