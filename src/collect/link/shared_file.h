// Memory that the collector shares with a target, and how it gets there.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// A sparse file in memory whose size is sealed, so that no target can make a mapping of it fault.
// Returns -1 with errno set.
int shared_file_create(const char *name, size_t size);
// NULL if it fails.
void *shared_file_map(int fd, size_t size);

// One message with up to CHANNEL_MOST_DESCRIPTORS descriptors. It never waits.
bool shared_file_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count);
