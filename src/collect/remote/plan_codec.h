// A session's plan as bytes, for the agent.
#pragma once

#include "collect/session/session.h"

// Processes are named rather than listed, since only the agent can look for them.
struct remote_target {
	pid_t pid;
	const char *process_name;
};

void plan_encode(const struct session_plan *plan, struct remote_target target, struct buffer *out);

// Its texts point into the bytes that it was decoded from. Zero is empty.
struct decoded_plan {
	struct session_plan plan;
	struct remote_target target;
	VEC(const char *) words;
};

struct error *plan_decode(struct bytes bytes, struct decoded_plan *decoded);
void decoded_plan_deinit(struct decoded_plan *decoded);
