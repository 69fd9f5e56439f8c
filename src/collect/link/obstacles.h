// Says where the libraries cannot do their work, what is missing for it, and the cure.
#pragma once

#include "base/intern.h"
#include "collect/link/service.h"
#include "target/shm/preloads.h"

struct obstacles {
	const struct link_context *context;
	struct intern_pool said, checked; // sentences, and the latest programs
	struct buffer sentences;
	unsigned count;
};

// Checks the targets that are known at the start. `program` is the file of a launch, or NULL.
void obstacles_init(struct obstacles *obstacles, const struct link_context *context,
		    const char *program);
void obstacles_deinit(struct obstacles *obstacles);

// Warns at once, and keeps the sentence for the summary. It takes over the text.
void obstacles_say(struct obstacles *obstacles, char *sentence);

// Of an open program.
bool gains_privileges(int fd);
bool may_share_libraries(int fd);

// Why a program cannot load the libraries, as in "is linked statically"; NULL if it can.
const char *obstacle_to_libraries(const char *path);

void obstacles_check_program(struct obstacles *obstacles, const char *path, int fd);
// For each file that a process maps.
void obstacles_check_library(struct obstacles *obstacles, const struct live_process *process,
			     const char *path);
// For what the libraries have noted on the board, and for stray writes there.
void obstacles_check_board(struct obstacles *obstacles);
void obstacles_note_damage(struct obstacles *obstacles, const char *program);
