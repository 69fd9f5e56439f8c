// What a thread that is blocked in a system call waits for.
#pragma once

#include "base/sync_type.h"

#include <stdint.h>

// With SYNC_FILE, the first argument is a descriptor of any kind. One that is not known gives
// SYNC_SYSTEM_CALL.
enum sync_type sync_type_of_call(uint64_t number);
enum sync_type sync_type_of_i386_call(uint64_t number, uint64_t first_argument);
