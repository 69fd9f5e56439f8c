// Unwind rows for a live process's code that has no file: from its jitdump, or else from its
// instructions. Such code comes and goes, so each row is kept only while its bytes stay the same.
#pragma once

#include "binary/unwind/walk.h"
#include "language/jit/jit.h"

struct jit_rows;

void jit_rows_free(struct jit_rows *rows);

// As find_dynamic_row in struct code_space. `*rows` is NULL at first, and `source` may be.
struct unwind_row jit_rows_find(struct jit_rows **rows, struct jit_source *source, pid_t tid,
				const struct dynamic_place *place, struct unwind_table **table);
