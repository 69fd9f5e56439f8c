#include "agent/congestion.h"

#include "base/cleanup.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/remote/wire.h"
#include "collect/session/session_commands.h"

#include <inttypes.h>

#define COUNTING_PERIOD_NS (10 * NS_PER_SECOND)

// Beyond twice the limit, for what was collected before a pause and is written after it.
enum { SPARE_BYTES = 16 << 20 };

static void count_paused_time(struct congestion *congestion, struct session *session,
			      int64_t until_ns)
{
	congestion->total_ns += MAX(until_ns - congestion->counted_until_ns, 0);
	congestion->counted_until_ns = until_ns;
	trace_write_info(session->collection.trace, INFO_LINK_PAUSED_NS, "%" PRId64,
			 congestion->total_ns);
}

void congestion_disown_pause(struct congestion *congestion, struct session *session)
{
	if (congestion->owes_resume && session_is_collecting(session))
		count_paused_time(congestion, session, monotonic_ns());
	congestion->owes_resume = false;
}

static void pause_for_link(struct congestion *congestion, struct session *session)
{
	collection_set_paused(&session->collection, true);
	congestion->owes_resume = true;
	congestion->seen_ns = congestion->counted_until_ns = congestion->paused_ns =
		session->collection.links.context.changed_ns;
	if (!congestion->has_warned)
		announce(session, MESSAGE_WARNING,
			 "the link is too slow for the trace, so the collection pauses at times; "
			 "set " WIRE_BUFFER_VARIABLE " to more MB to let more of it wait");
	congestion->has_warned = true;
}

// A pause holds only until the program resumes, which it may do all the time.
static void give_up(struct session *session)
{
	static const char why[] = "the link could not carry the trace, in spite of pauses "
				  "(raise " WIRE_BUFFER_VARIABLE ")";
	session_end_early(session, why);
}

void congestion_follow(struct congestion *congestion, struct session *session, size_t backlog_bytes,
		       size_t limit_bytes)
{
	struct collection *collection = &session->collection;
	congestion->is_congested =
		backlog_bytes > (congestion->is_congested ? limit_bytes / 2 : limit_bytes);
	if (!session_is_collecting(session) ||
	    (!congestion->is_congested && !congestion->owes_resume))
		return;
	bool is_paused = collection_is_paused(collection);
	// The program or the user has had a say, at some time since the last look.
	if (congestion->owes_resume &&
	    collection->links.context.changed_ns != congestion->paused_ns) {
		count_paused_time(congestion, session, congestion->seen_ns);
		congestion->owes_resume = false;
	}
	congestion->seen_ns = monotonic_ns();
	if (session->ending != SESSION_RUNNING) {
		congestion_disown_pause(congestion, session);
	} else if (backlog_bytes > 2 * limit_bytes + SPARE_BYTES) {
		congestion_disown_pause(congestion, session);
		give_up(session);
	} else if (congestion->is_congested && !is_paused) {
		pause_for_link(congestion, session);
	} else if (congestion->owes_resume && !congestion->is_congested) {
		congestion_disown_pause(congestion, session);
		collection_set_paused(collection, false);
	} else if (congestion->owes_resume &&
		   monotonic_ns() - congestion->counted_until_ns >= COUNTING_PERIOD_NS) {
		count_paused_time(congestion, session, monotonic_ns());
	}
}
