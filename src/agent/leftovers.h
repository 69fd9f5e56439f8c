#pragma once

#include "collect/remote/streams.h"

// A program that outlives the agent, as after a detach, would die of its next write to a closed
// pipe. If any still has its output open, this leaves a shell that discards the output and, once
// that ends, removes the folder; and returns true.
bool leftovers_hand_over(const struct streams *streams, const char *folder);
