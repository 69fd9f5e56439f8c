// Decides how a collection samples. By itself, it chooses none that can change what a program does.
#pragma once

#include "collect/sampler/sampler.h"

enum sampler_preference { PREFER_ANY, PREFER_PERF, PREFER_SIGNAL, PREFER_PTRACE };

extern const char *const sampler_names[];

// Replaces PREFER_ANY, or says why the sampler that was asked for cannot serve. `program` is the
// file of a launch, or NULL.
struct error *sampler_choose(const struct sampling_plan *plan, const char *program,
			     enum sampler_preference *preference);
// Opens the one that was chosen.
struct error *sampler_open(enum sampler_preference choice, const struct sampling_plan *plan,
			   struct recorder *recorder, struct sampler **sampler);
