// What comes after a parser must stand all that the parser lets through.
#pragma once

#include "cli/common/arguments.h"
#include "store/result/profile.h"

// Runs the reports, exports and views that the input chooses. It takes over the profile.
void read_profile(struct bytes input, struct profile *profile);
// Finalizes the trace in the scratch folder, and reads the profile.
void read_scratch_trace(struct bytes input);

// Does what -report or -export would, but writes nowhere.
struct error *run_reading_action(const struct arguments *arguments, const struct profile *profile);
