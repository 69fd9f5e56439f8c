#include "collect/record/reaping.h"

#include "base/macros.h"

void reaping_deinit(struct reaping *r)
{
	vec_deinit(&r->ended);
}

size_t reaping_share(struct reaping *r, struct children_reading reading)
{
	if (!r->has_base)
		r->known_ns = reading.ns + reading.doubt_ns;
	r->has_base = true;
	// An orphan's time goes to a parent outside the targets.
	r->known_ns = MIN(r->known_ns, reading.ns + reading.doubt_ns);
	int64_t owed_ns = reading.ns - r->known_ns, claims_ns = 0, most_ns = 0;
	vec_for_each(process, &r->ended) {
		claims_ns += process->claim_ns;
		most_ns += process->unclocked_ns;
	}
	// The newest may still be waiting to be reaped, so they get a second chance.
	size_t done = owed_ns > 0 ? r->ended.count : r->waited;
	r->waited = r->ended.count - done;
	if (owed_ns <= 0)
		return done;
	// More than they can have used is of a child that was never a target, such as an old
	// zombie.
	r->known_ns += owed_ns;
	double factor = (double)MIN(owed_ns, most_ns) / (double)MAX(claims_ns, 1);
	vec_for_each(process, &r->ended)
		process->share_ns = (int64_t)(factor * (double)process->claim_ns);
	return done;
}
