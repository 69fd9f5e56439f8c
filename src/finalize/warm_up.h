// Opens the C library's debug information while the samples are still being read. Nearly every
// profile needs it, and unpacking it takes as long as all the rest of finalizing.
#pragma once

#include "binary/symbols/search.h"

#include <pthread.h>

// Zero is one that has not started.
struct warm_up {
	pthread_t thread;
	bool started;
	struct search_path search;
	struct file_identity wanted;
	struct elf_file library;
	struct binary *binary;
};

// Works on a thread of its own, which takes no signals. `warm_up` must not move afterwards.
void warm_up_start(struct warm_up *warm_up);
void warm_up_deinit(struct warm_up *warm_up);

// Hands over the binary, once, if it has that build-id; otherwise NULL. `warm_up` may be NULL, and
// must outlast the binary. Any thread may call this.
struct binary *warm_up_take(struct warm_up *warm_up, struct bytes build_id);
