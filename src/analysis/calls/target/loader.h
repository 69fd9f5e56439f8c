// Hears of libraries as a debugger does. A wrapper around dlopen would become its caller, and so
// take the place of the program's RUNPATH; it would also come after the constructors.
#pragma once

#include "target/runtime/libc.h"

#include <link.h>

typedef int module_visitor(struct dl_phdr_info *module, size_t size, void *context);

// As dl_iterate_phdr, but past a sanitizer's wrapper, which cannot run before that has started.
void loader_visit_modules(module_visitor *visit, void *context);

// Has the loader call `changed` before and after each change to its list, which `*state` tells
// apart.
bool loader_watch(void (*changed)(void), const struct r_debug **state);
