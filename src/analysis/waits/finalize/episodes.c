// Takes in the records of a trace that are about neither samples nor their stacks.
#include "base/macros.h"
#include "finalize/intake.h"
#include "store/result/events.h"

static uint64_t time_of(struct intake *intake, uint64_t time_ns)
{
	return timeline_time(&intake->timeline, time_ns);
}

static void take_name(struct intake *intake, const struct trace_name *name)
{
	struct activity *activity = &intake->activity;
	const char *text = intern_string(&intake->profile->strings, name->text);
	map_put(&activity->text_by_id, name->id, (uint32_t)vec_push(&activity->texts, text));
}

static void take_annotation(struct intake *intake, const struct trace_annotation *taken)
{
	uint64_t time_ns = time_of(intake, taken->time_ns);
	if (taken->type == ANNOTATION_PAUSE || taken->type == ANNOTATION_RESUME) {
		timeline_add_request(&intake->timeline, time_ns, taken->type == ANNOTATION_PAUSE);
		return;
	}
	uint32_t thread = intake_thread(intake, taken->thread, 0);
	activity_see_thread(&intake->activity, thread, time_ns);
	vec_push(&intake->activity.annotations,
		 (struct annotation){time_ns, taken->key, taken->type, thread, taken->name,
				     taken->domain});
}

static void take_call_count(struct intake *intake, const struct trace_call_count *taken)
{
	struct profile *profile = intake->profile;
	uint32_t origin = map_get(&intake->origin_by_id, taken->module);
	if (origin == MAP_NONE)
		return;
	struct call_count count = {intake_process(intake, taken->process),
				   intake_frame_at(intake, origin, taken->offset), taken->count,
				   intern_string(&profile->strings, taken->why_not)};
	uint32_t index =
		map_intern(&intake->call_count_by_place, map_pair(count.process, count.frame),
			   (uint32_t)profile->call_counts.count);
	vec_resize(&profile->call_counts, intake->call_count_by_place.count);
	profile->call_counts.items[index] = count;
}

static void take_region(struct intake *intake, const struct trace_object *taken)
{
	struct profile *profile = intake->profile;
	struct span_name region = profile->span_names.items[0];
	region.type = SPAN_REGION;
	region.frame = intake_frame(intake, taken->frame);
	uint32_t name = map_intern(&intake->region_by_frame, region.frame,
				   (uint32_t)profile->span_names.count);
	if (name == profile->span_names.count)
		vec_push(&profile->span_names, region);
	map_put(&intake->region_by_id, taken->id, name);
}

static void take_object(struct intake *intake, const struct trace_object *taken)
{
	struct profile *profile = intake->profile;
	enum sync_type type = taken->type < SYNC_REGION ? taken->type : SYNC_UNKNOWN;
	const char *name = type == SYNC_FILE && !*taken->name ? "[Unknown file]" : taken->name;
	struct label_value object = {0,
				     profile_text(profile, name),
				     profile_text(profile, sync_type_names[type]),
				     type,
				     intake_frame(intake, taken->frame),
				     taken->address};
	uint32_t index =
		map_intern(&intake->object_by_id, taken->id, (uint32_t)profile->label_values.count);
	vec_resize(&profile->label_values, intake->object_by_id.count + 1);
	profile->label_values.items[index] = object;
	if (taken->address)
		map_put(&intake->activity.object_by_address,
			object_place(intake_process(intake, taken->process), taken->address),
			index);
	uint32_t origin = map_get(&intake->origin_by_id, taken->module);
	if (origin != MAP_NONE)
		vec_push(&intake->recording->origins.items[origin].statics,
			 (struct static_object){taken->module_address, index});
}

static void take_episode(struct intake *intake, const struct trace_episode *taken)
{
	struct activity *activity = &intake->activity;
	bool is_of_region = taken->type == EPISODE_REGION || taken->type == EPISODE_MEMBER;
	uint32_t object = map_get(is_of_region ? &intake->region_by_id : &intake->object_by_id,
				  taken->object);
	if (taken->type >= EPISODE_TYPES || (is_of_region && object == MAP_NONE))
		return;
	struct episode episode = {
		.begin_ns = time_of(intake, taken->time_ns),
		.end_ns = time_of(intake, taken->time_ns + taken->length_ns),
		.thread = intake_thread(intake, taken->thread, 0),
		.stack = intake_stack(intake, taken->stack),
		.object = object == MAP_NONE ? 0 : object,
		.type = (uint8_t)taken->type,
		.flags = (uint8_t)taken->flags,
	};
	episode.end_ns = MAX(episode.begin_ns, episode.end_ns);
	if (taken->type == EPISODE_QUEUE_READING) {
		vec_push(&activity->readings,
			 (struct queue_reading){episode.begin_ns, episode.end_ns, taken->queued_ns,
						taken->turns, episode.thread});
		return;
	}
	activity_see_thread(activity, episode.thread, episode.begin_ns);
	activity_see_thread(activity, episode.thread, episode.end_ns);
	if (taken->type == EPISODE_REGION)
		vec_push(&intake->profile->spans,
			 (struct span){episode.begin_ns, episode.end_ns - episode.begin_ns, object,
				       episode.thread,
				       taken->flags & EPISODE_HAS_TASKS ? SPAN_UNKNOWN_NS
									: taken->imbalance_ns,
				       taken->idle_ns});
	else if (taken->type == EPISODE_MEMBER)
		vec_push(&activity->members, episode);
	else if (taken->type == EPISODE_WORK)
		vec_push(&activity->works, (struct region_work){episode.begin_ns, episode.end_ns,
								taken->phase, episode.thread});
	else
		vec_push(&activity->episodes, episode);
}

static void take_concurrency(struct intake *intake, const struct trace_concurrency *taken)
{
	vec_push(&intake->profile->concurrency,
		 (struct concurrency){time_of(intake, taken->begin_ns),
				      time_of(intake, taken->end_ns), taken->threads,
				      taken->length_ns});
}

static void take_event(struct intake *intake, const struct trace_event *taken)
{
	struct profile *profile = intake->profile;
	if (profile->events.count == MOST_EVENTS &&
	    map_get(&intake->event_by_id, taken->id) == MAP_NONE) {
		note_partial(profile, "events past the first %d are left out", MOST_EVENTS);
		return;
	}
	uint32_t index =
		map_intern(&intake->event_by_id, taken->id, (uint32_t)profile->events.count);
	vec_resize(&profile->events, intake->event_by_id.count);
	struct event *event = &profile->events.items[index];
	*event = (struct event){intern_string(&profile->strings, taken->name),
				taken->period,
				taken->precision,
				taken->flags,
				taken->count,
				event->sample_count,
				taken->enabled_ns,
				taken->running_ns,
				event->stream};
	event->stream = event->stream ?: profile_add_event_stream(profile, event);
}

void intake_activity(struct intake *intake, const struct trace_record *record)
{
	switch (record->kind) {
	case TRACE_NAME:
		take_name(intake, &record->name);
		break;
	case TRACE_ANNOTATION:
		take_annotation(intake, &record->annotation);
		break;
	case TRACE_CALL_COUNT:
		take_call_count(intake, &record->call_count);
		break;
	case TRACE_OBJECT:
		(record->object.type == SYNC_REGION ? take_region : take_object)(intake,
										 &record->object);
		break;
	case TRACE_EPISODE:
		take_episode(intake, &record->episode);
		break;
	case TRACE_CONCURRENCY:
		take_concurrency(intake, &record->concurrency);
		break;
	case TRACE_EVENT:
		take_event(intake, &record->event);
		break;
	default:
		break;
	}
}
