// For functions that a library exports in front of another's.
#pragma once

#include "target/runtime/connect.h"
#include "target/runtime/symbols.h"

// The function that a wrapper stands in front of, or NULL.
#define NEXT(name)                                                                                 \
	({                                                                                         \
		static void *_Atomic known;                                                        \
		void *found = known;                                                               \
		if (!found)                                                                        \
			known = found = symbol_next(#name);                                        \
		(typeof(name) *)found;                                                             \
	})

// Exports a function only to references that name this version, and may be repeated for others. So
// dlsym and weak references do not find it in a program that lacks the real one. musl never does.
#define ONLY_AS(name, version)                                                                     \
	__asm__(".hidden " #name "; .globl " #name "." version "; .set " #name "." version         \
		", " #name "; .symver " #name "." version ", " #name "@" version ", remove")

// On x86-64 glibc has an older function of that name, whose callers must not get the wrapper.
#ifdef __x86_64__
#define NOT_BEFORE(name, version) __asm__(".symver " #name ", " #name "@@@" version)
#else
#define NOT_BEFORE(name, version) __asm__("")
#endif
