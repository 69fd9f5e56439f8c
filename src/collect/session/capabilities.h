// Tries what collection needs of this machine and this user. It changes no setting.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct capability {
	const char *name;
	bool is_sampler; // at least one of these must work
	// Gives NULL and says what it found, or gives the cause and the cure.
	struct error *(*try)(struct buffer *found);
};

extern const struct capability capabilities[];
extern const size_t capability_count;
