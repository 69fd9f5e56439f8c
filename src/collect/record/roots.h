// Holds the root folders of targets in containers.
#pragma once

#include "base/root.h"

#include <sys/types.h>

// The name of the thread's root if that is not the collector's own, or NULL. The caller frees it.
// The root is held unless too many are.
char *roots_meet(struct held_roots *roots, pid_t tid);
void held_root_deinit(struct held_root *root);
