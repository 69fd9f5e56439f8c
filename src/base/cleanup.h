// Scope-bound release. Initialise a guarded variable where it is declared, and never jump past one.
#pragma once

#include <stdlib.h>
#include <unistd.h>

// For a struct with a `void name_deinit(struct name *)`: scoped(name) struct name value = {0};
#define scoped(name) __attribute__((cleanup(name##_deinit), unused))
#define scoped_fd __attribute__((cleanup(close_fd)))
#define scoped_free __attribute__((cleanup(free_pointer), unused))

static inline void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline void free_pointer(void *pointer_address)
{
	free(*(void **)pointer_address);
}

static inline int take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}

#define take_pointer(address)                                                                      \
	({                                                                                         \
		__typeof__(*(address)) taken_ = *(address);                                        \
		*(address) = NULL;                                                                 \
		taken_;                                                                            \
	})
