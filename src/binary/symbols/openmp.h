// Compilers move the body of an OpenMP region or task into a function of its own: GCC into
// "solve._omp_fn.0", and clang into "solve.omp_outlined" or, before version 17, ".omp_outlined.".
#pragma once

#include "binary/symbols/dwarf_units.h"

// Whether the entry is of such a function, or of an inlined call of one.
bool die_is_outlined(Dwarf_Die *die);

// If the symbol is such a function's, names the routine "solve$omp@solve.c:12" after the pragma,
// or without lines "solve$omp.0". The routine must have its lines; `function` is its entry, or
// NULL.
void openmp_rename(struct dwarf_units *units, struct intern_pool *strings, Dwarf_Die *function,
		   const char *symbol, struct routine *routine);
