// What users call the modes of a query, on a command line and in an address of the viewer.
#pragma once

// In the order of enum loop_mode and enum stack_mode.
#define LOOP_MODE_NAMES "function-only", "loop-only", "loop-and-function"
#define STACK_MODE_NAMES "all", "user-only", "user-plus-one"
