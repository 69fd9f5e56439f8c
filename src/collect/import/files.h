// The files that a recording's processes mapped, and their like on this machine. A local file is
// used only if it has the recorded build-id or, without one, is the very file that was mapped or
// one that the user gave and that fits the recording.
#pragma once

#include "binary/symbols/search.h"
#include "collect/import/provenance.h"
#include "collect/record/modules.h"

struct recorded_file;

struct file_tally {
	uint32_t count;
	const char *first_path;
};

struct recorded_files {
	struct modules *modules;
	struct recorded_facts *facts;
	const struct provenance *provenance;
	struct search_path search;
	struct intern_pool identities;
	VEC(struct recorded_file *) all; // by identity
	// Those that were sampled, but have no build-id and are not here unchanged.
	struct file_tally unproven, given; // without and with a file from the user
};

void recorded_files_deinit(struct recorded_files *files);

// NULL for anonymous memory. Nothing is looked for yet.
struct code_module *recorded_files_add(struct recorded_files *files,
				       const struct perf_mapping *mapping);
// Looks for the module's file, the first time. Call it before the module gets a frame.
void recorded_files_find(struct recorded_files *files, struct code_module *module);
// Tests a file that the user gave by a sample at that offset. One that fails lacks code from then
// on.
void recorded_file_test(struct code_module *module, uint64_t offset);
// Whether it is a file whose code cannot be read here.
bool module_lacks_code(const struct code_module *module);

// The path of `name` among what perf has kept for a build-id, in the search folders or in its own
// cache; or NULL. The caller frees it.
char *recorded_files_find_cached(const struct recorded_files *files, const struct recorded_id *id,
				 const char *name);
