// Keeps the relay's backlog within its limit, by pausing the collection until the link catches up.
// Dropping blocks instead would lose the stacks and threads that later ones refer to.
#pragma once

#include "collect/session/session.h"

// Zero is ready.
struct congestion {
	bool is_congested, has_warned;
	bool owes_resume;  // the collection is paused for the link alone
	int64_t paused_ns; // as the links noted that pause
	int64_t seen_ns;   // when it was last found to hold
	int64_t counted_until_ns, total_ns;
};

// Call it often while the backlog is above half its limit, and once after that.
void congestion_follow(struct congestion *congestion, struct session *session, size_t backlog_bytes,
		       size_t limit_bytes);
// For a pause that the user asks for: the link's catching up must not end that.
void congestion_disown_pause(struct congestion *congestion, struct session *session);
