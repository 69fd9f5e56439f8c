// Corrects the lines of loops from the source text, where that is at hand.
//
// `for (;;)` and `do` compile to no instruction of their own, so the line table can only give a
// line inside such a loop. The statement is the innermost loop around that line.
#pragma once

#include "base/map.h"
#include "finalize/loops.h"
#include "finalize/loops_scan.h"

// The source files of one module, each read once. Zero, with `built_ns` set, is ready.
struct loop_sources {
	uint64_t built_ns; // a file that is newer is not trusted; 0 if unknown
	struct map by_path;
	VEC(source_line_list) files;
};

void loop_sources_deinit(struct loop_sources *sources);

// Takes what find_loops gave. A loop that is then the same statement as its parent is a shortcut
// that the compiler made through that loop, so its places and children move to the parent.
void loop_sources_refine(struct loop_sources *sources, const struct routine *routine,
			 struct code_place *places, size_t count, code_loop_list *loops);
