// The part of the intake by which analyses add streams, labels and samples of their own.
#include "base/macros.h"
#include "finalize/intake.h"

#include <assert.h>

uint32_t intake_stream(struct intake *intake, const struct stream *declared)
{
	struct map *known = &intake->stream_by_declaration;
	if (map_get(known, (uintptr_t)declared) == MAP_NONE)
		map_put(known, (uintptr_t)declared, profile_add_stream(intake->profile, declared));
	return map_get(known, (uintptr_t)declared);
}

uint32_t intake_label(struct intake *intake, const struct label *declared)
{
	const struct label *known = profile_label(intake->profile, declared->key);
	return known ? (uint32_t)(known - intake->profile->labels.items)
		     : profile_add_label(intake->profile, declared);
}

static uint64_t value_key(const struct label *label, uint32_t id)
{
	return hash_u64((uintptr_t)label) + id;
}

uint32_t intake_add_value(struct intake *intake, const struct label *label, uint32_t id,
			  struct label_value value)
{
	struct profile *profile = intake->profile;
	value.label = intake_label(intake, label);
	value.name = profile_text(profile, value.name);
	value.type_name = profile_text(profile, value.type_name);
	uint32_t index = vec_intern(&profile->label_values, &intake->value_by_id,
				    value_key(label, id), value);
	profile->label_values.items[index] = value;
	return index;
}

uint32_t intake_value(struct intake *intake, const struct label *label, uint32_t id)
{
	uint32_t index = map_get(&intake->value_by_id, value_key(label, id));
	return index == MAP_NONE ? 0 : index;
}

void intake_name_by_symbol(struct intake *intake, uint32_t value, uint32_t module_id,
			   uint64_t address)
{
	uint32_t origin = map_get(&intake->origin_by_id, module_id);
	if (origin != MAP_NONE)
		vec_push(&intake->recording->origins.items[origin].statics,
			 (struct static_value){address, value});
}

void intake_add_sample(struct intake *intake, struct sample sample)
{
	struct profile *profile = intake->profile;
	assert(sample.stream < profile->streams.count && sample.thread < profile->threads.count);
	sample.stack = sample.stack ?: STACK_UNKNOWN;
	intake->recording->sampled.items[profile->stacks.items[sample.stack].frame] = true;
	intake_see_thread(intake, sample.thread, sample.time_ns);
	profile->elapsed_ns = MAX(profile->elapsed_ns, sample.time_ns + 1);
	stamper_add(&intake->stamper, sample);
}
