// Images of the vDSO, which has no file. 32-bit processes have another than 64-bit ones.
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

#include <sys/types.h>

// That of every 64-bit process; empty if there is none.
struct bytes vdso_of_own_process(void);

// Both fill an empty buffer with a 32-bit image, or return false.
bool vdso_read_32(pid_t tid, uint64_t start, uint64_t end, struct buffer *image);
// For where no target can be read: starts a 32-bit x86 process that hands its own over.
bool vdso_ask_32(struct buffer *image);
