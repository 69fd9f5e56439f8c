// The files of the targets: one private folder, which is removed at exit.
#pragma once

#include "base/reader.h"
#include "store/result/folder.h"
#include "store/trace/writer.h"

extern struct result_folder scratch;

// Also makes the folder the user's home, and turns downloads off.
void scratch_open(void);
// Replaces the contents of a file, making its folders.
void scratch_write(const char *name, struct bytes contents);
// Removes a file or a folder, if it is there.
void scratch_remove(const char *name);

// A descriptor of a file in memory, at its start.
int memory_file(struct bytes contents);
// One that stores nothing.
struct trace_writer *discarding_trace(void);
