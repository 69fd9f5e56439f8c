// A target-side library's connection to the collector. Nothing here allocates, takes a lock, is a
// cancellation point or changes errno.
#pragma once

#include "target/runtime/libc.h"
#include "target/shm/board.h"
#include "target/shm/channel.h"

#include <sys/types.h>

// For what a library offers to the program; all else is hidden.
#define RUNTIME_EXPORT __attribute__((visibility("default")))

// The usual model allocates at a thread's first access. Descriptors do so only in a library that is
// opened when glibc has no static room left; musl refuses to open one that demands such room.
#if defined(HAS_TLS_DESCRIPTORS) || defined(__aarch64__)
#define RUNTIME_THREAD_LOCAL __thread
#else
#define RUNTIME_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#endif

enum { RUNTIME_PATIENCE_MS = 5000 }; // with a collector that does not answer

// Each library defines this once.
extern const struct runtime_library {
	char name[CHANNEL_NAME_BYTES]; // of its file, by which the collector finds its service
	bool is_loaded_on_demand;      // by the program, and not preloaded
} runtime_library;

struct runtime_connection {
	int socket, pool_fd;
	struct board *board; // mapped once, for good; a forked child keeps it. NULL for a notice
	struct channel_reply reply;
};

// False if there is no collector, or it declines, or does not answer within a few seconds.
bool runtime_connect(enum channel_purpose purpose, struct runtime_connection *connection);
// Closes its descriptors. Call it before the program runs on.
void runtime_hang_up(struct runtime_connection *connection);

// One message each, with up to CHANNEL_MOST_DESCRIPTORS descriptors.
bool runtime_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count);
// Returns the size, or -1 if nothing came in time. Descriptors that did not come are -1.
ssize_t runtime_receive(int socket, void *bytes, size_t size, int *fds, size_t fd_count,
			int timeout_ms);

// Lets the collector know, once connected, without a system call.
void runtime_note_omission(enum board_omission omission);

// CLOCK_MONOTONIC as the collector reads it, once connected.
int64_t runtime_now_ns(void);
