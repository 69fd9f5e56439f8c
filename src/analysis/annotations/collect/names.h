// Gives ids to the texts that programs announce, and defines each in the trace.
#pragma once

#include "base/intern.h"
#include "store/trace/writer.h"

// One library's names: the trace's id for each of its numbers, or 0.
struct speaker {
	VEC(uint32_t) ids;
	uint32_t process;
};

// Zero, with the trace set, is ready.
struct names {
	struct trace_writer *trace;
	VEC(struct speaker *) speakers;
	struct intern_pool texts;
	VEC(uint32_t) ids;    // by text
	struct map unwritten; // for an id, its text's number
	uint32_t last_id;
	size_t bytes;
};

void names_deinit(struct names *names);

struct speaker *names_join(struct names *names, uint32_t process);
void names_leave(struct names *names, struct speaker *speaker);

uint32_t names_define(struct names *names, const char *text);
// A name is written at its first use, which may never come if it was made in a pause.
void names_write(struct names *names, uint32_t id);
// For the sweep of a ring buffer: forgets those that no speaker has, and writes the rest anew.
void names_forget(struct names *names);
