// jitdump: the binary log of a JIT compiler's work that Linux perf defines. A process announces
// the file by mapping it.
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "language/jit/jit_file.h"
#include "language/jit/jit_pieces.h"

// Where the parts of a load are in the file; 0 for one that it lacks.
struct jit_load {
	uint64_t name_offset, code_offset, rules_offset;
};

struct jit_dump {
	struct jit_process *process;
	char *path;
	struct jit_file file;
	bool is_abandoned;
	bool has_own_clock;
	// A move gives only the index of the code, so its name is read again from the load.
	struct map load_of_index;
	VEC(struct jit_load) loads;
	struct jit_pieces pieces;
	uint64_t next_rules_offset; // of those for the next load, or 0
	int64_t latest_ns;	    // of a load or move
};

// Takes over fd.
void jit_dump_init(struct jit_dump *dump, struct jit_process *process, const char *path, int fd);
void jit_dump_deinit(struct jit_dump *dump);

void jit_dump_read(struct jit_dump *dump, int64_t now_ns, uint64_t most_bytes);
