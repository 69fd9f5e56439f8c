// Remembers where locks were made, so that a program that makes millions sends nothing for them.
#pragma once

#include "base/sync_type.h"

#include <stdint.h>

// The return address of the call that made the object; 0 if it is not known.
uint64_t creator_of(enum sync_type type, uint64_t address);
