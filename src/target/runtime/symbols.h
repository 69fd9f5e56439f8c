// Looks up what the loaded modules export, in the order of loading. Unlike dlsym, which a program
// may lack, it takes no lock, allocates nothing and leaves dlerror alone. It must not race with an
// unloading, so it suits what was loaded at the start.
#pragma once

// Each gives the default version, or NULL.
void *symbol_first(const char *name);
// Of the modules that come after this library.
void *symbol_next(const char *name);
// libc's own, whatever stands in front of it.
void *symbol_of_libc(const char *name);
