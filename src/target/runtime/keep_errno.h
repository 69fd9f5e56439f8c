#pragma once

#include "target/runtime/libc.h"

static inline void errno_restore(const int *saved)
{
	errno = *saved;
}

// Gives errno its present value again at the end of the scope.
#define KEEP_ERRNO __attribute__((cleanup(errno_restore), unused)) const int kept_errno = errno
