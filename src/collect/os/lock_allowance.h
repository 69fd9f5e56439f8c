// How much memory a collector may lock for samples, when several on one host share the allowance.
#pragma once

#include <stdint.h>

// What each of this many collectors of one user can be sure of; UINT64_MAX for no limit.
uint64_t lock_allowance_share(uint32_t collectors);
