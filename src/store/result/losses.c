#include "store/result/losses.h"

// Both lists are in the order of their numbers.
static bool has_lost_rank(const struct profile *stored, const struct profile *made)
{
	size_t next = 0;
	vec_for_each(rank, &stored->ranks) {
		while (next < made->ranks.count && made->ranks.items[next].number < rank->number)
			next++;
		if (next == made->ranks.count || made->ranks.items[next].number != rank->number ||
		    (*made->ranks.items[next].partial && !*rank->partial))
			return true;
	}
	return false;
}

bool trace_has_lost(const struct profile *stored, uint64_t stored_bytes, const struct profile *made,
		    uint64_t made_bytes)
{
	if (made_bytes < stored_bytes || has_lost_rank(stored, made))
		return true;
	if (!profile_info(made, INFO_PARTIAL))
		return false;
	// A job becomes partial also by gaining a rank that is.
	bool was_whole = !profile_info(stored, INFO_PARTIAL) && !stored->ranks.count;
	return was_whole || profile_count_samples(made) < profile_count_samples(stored) ||
	       (made_bytes == stored_bytes &&
		info_number(made, INFO_DAMAGED_BYTES) > info_number(stored, INFO_DAMAGED_BYTES));
}

bool maker_knew_more(const struct profile *stored, uint64_t stored_bytes,
		     const struct profile *made, uint64_t made_bytes)
{
	vec_for_each(stream, &stored->streams) {
		if (!profile_stream(made, stream->name))
			return true;
	}
	vec_for_each(label, &stored->labels) {
		if (!profile_label(made, label->key))
			return true;
	}
	// A job that has gained a rank may only have more of what was skipped before.
	uint64_t skipped = info_number(stored, INFO_UNKNOWN_RECORDS);
	return info_number(made, INFO_UNKNOWN_RECORDS) > skipped &&
	       (!skipped || made_bytes == stored_bytes);
}

bool may_have_lost(const struct profile *made)
{
	vec_for_each(module, &made->modules) {
		enum module_state usual = module->is_system ? MODULE_STRIPPED : MODULE_COMPLETE;
		if (module->type == MODULE_FILE && module->state < usual)
			return true;
	}
	return profile_info(made, INFO_PARTIAL) || profile_info(made, INFO_UNKNOWN_RECORDS);
}
