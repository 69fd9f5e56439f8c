// The types that -collect takes. Each analysis declares its own.
#pragma once

#include "base/error.h"
#include "collect/analysis.h"

// In the order of the analyses, and NULL after the last. The first is the default.
const struct collect_type *collect_type_at(size_t index);
// The type that it is another name for, or itself. Sessions and results know only that one.
const struct collect_type *collect_type_base(const struct collect_type *type);
// Finds a type by its name or suffix.
struct error *collect_type_find(const char *name, const struct collect_type **type);
