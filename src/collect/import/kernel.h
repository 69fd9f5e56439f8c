// The recorded kernel's modules, and names for its code where the very same kernel can give them.
#pragma once

#include "collect/import/files.h"
#include "collect/record/address_space.h"
#include "collect/record/stacks.h"

struct kernel_module {
	struct code_module *module;
	uint64_t start;
	char *path;
	struct recorded_id id;
};

struct recorded_kernel {
	struct stacks *stacks;
	struct recorded_files *files;
	struct address_space space; // of modules and BPF programs
	VEC(struct kernel_module) modules;
	struct code_module *proper;
	struct recorded_id id;
	// A symbol and its address, which tell where the kernel lay in that boot.
	char *anchor;
	uint64_t anchor_address;
	struct kernel_symbols *symbols; // NULL if there are none of the same build
	bool has_copy;			// they are not the running kernel's own
	bool is_running_here, was_sampled;
};

void recorded_kernel_deinit(struct recorded_kernel *kernel);

void recorded_kernel_map(struct recorded_kernel *kernel, const struct perf_mapping *mapping);
// For PERF_RECORD_KSYMBOL.
void recorded_kernel_take_symbol(struct recorded_kernel *kernel, const struct perf_record *record,
				 uint64_t time_ns);
// As stacks_frame.
uint32_t recorded_kernel_frame(struct recorded_kernel *kernel, uint64_t address);
// Writes the names of all frames so far. Returns false if the kernel proper has frames but no
// names.
bool recorded_kernel_write_names(struct recorded_kernel *kernel);
