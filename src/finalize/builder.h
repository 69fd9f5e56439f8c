// Adds modules, functions, scopes and machine code to a profile, each of them once.
#pragma once

#include "binary/symbols/routine.h"
#include "finalize/recording.h"

// Zero, with `profile` set, is ready.
struct code_builder {
	struct profile *profile;
	struct map file_by_path, function_by_key;
	struct intern_pool keys;
	VEC(uint64_t) built_ns; // by source file: when the first module that uses it was built
	uint64_t module_built_ns;
};

void code_builder_deinit(struct code_builder *builder);

// Adds the module of an origin, in the state MODULE_MISSING. Source files that follow belong to it.
uint32_t builder_add_module(struct code_builder *builder, const struct code_origin *origin);
uint32_t builder_source_file(struct code_builder *builder, const char *path);
// Functions without an identity are told apart by `start`.
uint32_t builder_function(struct code_builder *builder, uint32_t module, enum function_type type,
			  const struct source_function *function, uint64_t start);
uint32_t builder_add_scope(struct code_builder *builder, struct scope scope);
// The scope of "[libfoo.so]", which stands for code of the module that has no function.
uint32_t builder_add_module_scope(struct code_builder *builder, uint32_t module);
void builder_keep_code(struct code_builder *builder, uint32_t function, uint64_t start,
		       const struct code_listing *listing);

// Compresses the code, and notes what the source files are like, unless that is known already.
void builder_finish(struct code_builder *builder);
