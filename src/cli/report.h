#pragma once

#include "cli/common/arguments.h"
#include "store/result/folder.h"
#include "store/result/profile.h"

// What a collection ends with: the text summary with its top hotspots on standard output, unless
// -no-summary was given, and either way the warnings that every report gives.
struct error *report_after_collection(const struct arguments *arguments,
				      const struct result_folder *folder,
				      const struct profile *profile);
