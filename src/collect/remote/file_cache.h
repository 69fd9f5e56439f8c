// The folder of files that were fetched from targets. It keeps to a size by removing those that
// were used least recently, but none that a running Kelvin has claimed.
#pragma once

#include "base/error.h"

#include <stdint.h>

// Zero has no folder.
struct file_cache {
	char *folder;	     // NULL for a user without a home
	uint64_t most_bytes; // 0 for no limit
	int claims_fd;
};

// By the environment. It makes no file yet.
struct error *file_cache_init(struct file_cache *cache);
// Gives up all claims.
void file_cache_deinit(struct file_cache *cache);

// Keeps the file of that name, which need not exist yet, and its drafts "NAME.XXXXXX". It makes the
// folder if it can.
void file_cache_claim(struct file_cache *cache, const char *name);
// The file counts as used just now.
void file_cache_release(struct file_cache *cache, const char *name);
// Removes files until so many more bytes fit, or only claimed ones are left.
void file_cache_trim(const struct file_cache *cache, uint64_t coming_bytes);
