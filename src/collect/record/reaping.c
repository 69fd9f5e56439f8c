#include "collect/record/reaping.h"

#include "base/macros.h"

void reaping_deinit(struct reaping *r)
{
	vec_deinit(&r->ended);
}

void reaping_restart(struct reaping *r, struct children_reading reading)
{
	r->known_ns = reading.ns + reading.doubt_ns;
	r->ended.count = r->waited = 0;
}

size_t reaping_share(struct reaping *r, struct children_reading reading)
{
	size_t due = 0;
	int64_t claims_ns = 0, most_ns = 0;
	for (; due < r->ended.count && r->ended.items[due].ended_ns <= reading.time_ns; due++) {
		const struct reaped_process *process = &r->ended.items[due];
		r->known_ns += due < r->waited ? 0 : process->known_ns;
		claims_ns += process->claim_ns;
		most_ns += process->most_ns;
	}
	int64_t owed_ns = reading.ns - r->known_ns;
	// The newest may still be waiting to be reaped, so they get a second chance.
	size_t done = owed_ns > 0 ? due : r->waited;
	r->waited = due - done;
	if (owed_ns <= 0)
		return done;
	// More than they can have used is of a child that was no target, such as an old zombie.
	r->known_ns += owed_ns;
	double factor = (double)MIN(owed_ns, most_ns) / (double)MAX(claims_ns, 1);
	for (size_t i = 0; i < due; i++)
		r->ended.items[i].share_ns = (int64_t)(factor * (double)r->ended.items[i].claim_ns);
	return done;
}
