// /tmp/perf-PID.map: a line "START SIZE NAME" for each piece of code, with numbers in hexadecimal.
#pragma once

#include "base/map.h"
#include "language/jit/jit_file.h"

struct jit_map {
	struct jit_process *process;
	char *path;
	struct jit_file file;
	struct stat status;   // at the last look
	uint64_t fingerprint; // of what has been taken
	bool in_long_line;
	bool is_rereading;
	struct map last_entry; // a hash of it, by start address
};

void jit_map_init(struct jit_map *map, struct jit_process *process);
void jit_map_deinit(struct jit_map *map);

void jit_map_read(struct jit_map *map, int64_t now_ns, uint64_t most_bytes);
// Takes a last line that lacks its line end.
void jit_map_finish(struct jit_map *map);
