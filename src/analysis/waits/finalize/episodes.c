// Takes in the records about waits and OpenMP regions, and leads through the steps.
#include "analysis/waits/finalize/episodes.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/sort.h"

static void episodes_deinit(void *state)
{
	struct episodes *e = state;
	vec_deinit(&e->all);
	vec_deinit(&e->woken);
	vec_deinit(&e->readings);
	vec_deinit(&e->works);
	vec_deinit(&e->namings);
	vec_deinit(&e->placed);
	map_deinit(&e->region_by_id);
	map_deinit(&e->region_by_frame);
	layer_deinit(&e->calls);
	layer_deinit(&e->preemptions);
	layer_deinit(&e->woken_counts);
}

static uint64_t place_of(uint32_t process, uint64_t address)
{
	return hash_u64(address) + process;
}

static void take_region(struct episodes *e, const struct trace_object *taken)
{
	struct profile *profile = e->profile;
	struct span_name region = profile->span_names.items[0];
	region.type = SPAN_REGION;
	region.frame = intake_frame(e->intake, taken->frame);
	uint32_t name = vec_intern(&profile->span_names, &e->region_by_frame, region.frame, region);
	map_put(&e->region_by_id, taken->id, name);
}

static void take_object(struct episodes *e, const struct trace_object *taken)
{
	enum sync_type type = taken->type < SYNC_REGION ? taken->type : SYNC_UNKNOWN;
	struct label_value object = {
		.name = type == SYNC_FILE && !*taken->name ? "[Unknown file]" : taken->name,
		.type_name = sync_type_names[type],
		.type = type,
		.frame = intake_frame(e->intake, taken->frame),
		.address = taken->address,
	};
	uint32_t index = intake_add_value(e->intake, &sync_object_label, taken->id, object);
	if (taken->address)
		vec_push(&e->placed,
			 (struct placed_object){place_of(intake_process(e->intake, taken->process),
							 taken->address),
						index});
	intake_name_by_symbol(e->intake, index, taken->module, taken->module_address);
}

static void take_naming(struct episodes *e, const struct trace_annotation *taken)
{
	uint32_t thread = intake_thread(e->intake, taken->thread);
	uint64_t place = place_of(e->profile->threads.items[thread].process, taken->key);
	vec_push(&e->namings, (struct object_naming){taken->time_ns, place, taken->name});
}

static void take_episode(struct episodes *e, const struct trace_episode *taken)
{
	struct intake *intake = e->intake;
	bool is_of_region = taken->type == EPISODE_REGION || taken->type == EPISODE_MEMBER;
	uint32_t object = is_of_region ? map_get(&e->region_by_id, taken->object)
				       : intake_value(intake, &sync_object_label, taken->object);
	if (taken->type >= EPISODE_TYPES || object == MAP_NONE)
		return;
	struct episode episode = {
		.begin_ns = intake_time(intake, taken->time_ns),
		.end_ns = intake_time(intake, taken->time_ns + taken->length_ns),
		.thread = intake_thread(intake, taken->thread),
		.stack = intake_stack(intake, taken->stack),
		.object = object,
		.type = (uint8_t)taken->type,
		.flags = (uint8_t)taken->flags,
	};
	episode.end_ns = MAX(episode.begin_ns, episode.end_ns);
	if (taken->type == EPISODE_QUEUE_READING) {
		vec_push(&e->readings,
			 (struct queue_reading){episode.begin_ns, episode.end_ns, taken->queued_ns,
						taken->turns, episode.thread});
		return;
	}
	intake_see_thread(intake, episode.thread, episode.begin_ns);
	intake_see_thread(intake, episode.thread, episode.end_ns);
	if (taken->type == EPISODE_REGION)
		vec_push(&intake->profile->spans,
			 (struct span){episode.begin_ns, episode.end_ns - episode.begin_ns, object,
				       episode.thread,
				       taken->flags & EPISODE_HAS_TASKS ? SPAN_UNKNOWN_NS
									: taken->imbalance_ns,
				       taken->idle_ns});
	else if (taken->type == EPISODE_MEMBER)
		vec_push(&intake->stamper.members,
			 (struct region_member){episode.begin_ns, object, episode.thread});
	else if (taken->type == EPISODE_WORK)
		vec_push(&e->works, (struct region_work){episode.begin_ns, episode.end_ns,
							 taken->phase, episode.thread});
	else
		vec_push(&e->all, episode);
}

static void take_record(void *state, struct intake *intake, const struct trace_record *record)
{
	struct episodes *e = state;
	e->intake = intake;
	e->profile = intake->profile;
	if (record->kind == TRACE_EPISODE) {
		take_episode(e, &record->episode);
	} else if (record->kind == TRACE_OBJECT) {
		(record->object.type == SYNC_REGION ? take_region : take_object)(e,
										 &record->object);
	} else if (record->kind == TRACE_ANNOTATION &&
		   record->annotation.type == ANNOTATION_SYNC_NAME) {
		take_naming(e, &record->annotation);
	} else if (record->kind == TRACE_INFO &&
		   strcmp(record->info.key, INFO_RECORDS_WAITS) == 0) {
		intake_stream(intake, &wait_stream);
		intake_stream(intake, &preempted_stream);
		intake_stream(intake, &blame_stream);
		intake_label(intake, &sync_object_label);
	}
}

ORDER_BY(compare_namings, struct object_naming, time_ns)

// An object is usually named long before anybody waits for it, and so before its record. It may
// have several of those, one for each futex inside it.
static void name_objects(struct episodes *e)
{
	vec_sort_stable(&e->namings, compare_namings);
	scoped(map) struct map text_by_place = {0};
	vec_for_each(naming, &e->namings)
		map_put(&text_by_place, naming->place, naming->text_id % MAP_NONE);
	vec_for_each(object, &e->placed) {
		uint32_t text = map_get(&text_by_place, object->place);
		if (text != MAP_NONE)
			e->profile->label_values.items[object->value].name =
				intake_text(e->intake, text);
	}
}

// Time on the CPU inside a waiting call is spinning on that call's object.
static void amend_sample(void *state, struct sample *sample, uint64_t time_ns)
{
	const struct episodes *e = state;
	uint32_t call = layer_at(&e->calls, sample->thread, time_ns, NULL);
	sample->labels[0] = call ? e->all.items[call - 1].object : 0;
	sample->concurrency += layer_at(&e->woken_counts, 0, time_ns, NULL);
}

static void add_samples(void *state, struct intake *intake)
{
	struct episodes *e = state;
	name_objects(e);
	end_waits_at_waking(e);
	count_woken_threads(e);
	layer_episodes(e);
	correct_imbalance(e);
	if (!e->all.count)
		return;
	vec_push(&intake->stamper.amendments, (struct amendment){amend_sample, e});
	if (profile_info(e->profile, INFO_RECORDS_WAITS)) {
		add_off_cpu_samples(e);
		add_blame_samples(e);
	}
}

const struct analysis_finalization waits_finalization = {
	.state_bytes = sizeof(struct episodes),
	.take = take_record,
	.add_samples = add_samples,
	.deinit = episodes_deinit,
	.summed_keys =
		(const char *const[]){INFO_ESTIMATED_QUEUE_NS, INFO_UNMEASURED_WAKINGS, NULL},
	.finish = blame_callers_of_wrappers,
};
