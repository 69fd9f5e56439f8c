// Keeps a profile in a result's SQLite database. SQLite works on a copy in memory, so it neither
// follows links nor locks, and no journal is ever left beside the file.
#pragma once

#include "store/result/folder.h"
#include "store/result/profile.h"

// Replaces the database in one step. `trace_bytes` is the size of the trace that it was made from.
struct error *store_save(const struct result_folder *folder, const struct profile *profile,
			 uint64_t trace_bytes);

// Every index in the profile comes out checked; after an error it is empty. The error's errnum is
// ENOENT if there is no database, and ENOTSUP if its format is newer. What this Kelvin does not
// know of it is skipped, and listed under INFO_UNKNOWN_PARTS.
struct error *store_load(const struct result_folder *folder, struct profile *profile,
			 uint64_t *trace_bytes);
// What a database that lacks a table still says of the code: its modules, functions, frames and so
// on, and nothing else may be used. Empty if those are damaged too.
void store_load_code(const struct result_folder *folder, struct profile *profile);
