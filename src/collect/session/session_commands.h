// What each command does to a session, and what it answers.
#pragma once

#include "collect/session/session.h"

#define announce(session, ...) tell((session)->plan.sampling.listener, __VA_ARGS__)

// False once the collection has ended, which a full disk may do long before the session ends.
static inline bool session_is_collecting(const struct session *session)
{
	return session->collection.sampler;
}

// Also cancels a pending -resume-after.
void session_set_paused(struct session *session, bool paused);
// For a command that does not end the session. Returns whether it was done; the caller frees the
// answer.
bool session_carry_out(struct session *session, const struct control_request *request,
		       char **answer);
// Also answers the caller. A command that ends the session is answered later, by session_conclude.
void session_obey(struct session *session, const struct control_request *request);
