#include "collect/import/events.h"

#include "base/macros.h"

#include <inttypes.h>

enum { UPDATE_NAME = 2, MOST_NAME_BYTES = 256 };

void recorded_events_deinit(struct recorded_events *events)
{
	vec_for_each(event, &events->all)
		free(event->name);
	vec_deinit(&events->all);
	map_deinit(&events->by_id);
}

struct error *recorded_events_add(struct recorded_events *events, struct reader attributes,
				  struct reader ids)
{
	if (attributes.left < PERF_ATTR_SIZE_VER0)
		return error_new("the description of an event is damaged");
	events->id_count += ids.left / sizeof(uint64_t);
	if (events->all.count == MOST_RECORDED_EVENTS || events->id_count > MOST_EVENT_IDS)
		return error_with_hint(error_new("it has more than %d events or %d counters",
						 MOST_RECORDED_EVENTS, MOST_EVENT_IDS),
				       "record fewer events at a time");
	struct recorded_event event = {0};
	memcpy(&event.attributes, attributes.next, MIN(attributes.left, sizeof(event.attributes)));
	uint32_t index = (uint32_t)vec_push(&events->all, event);
	while (ids.left >= sizeof(uint64_t))
		map_put(&events->by_id, reader_le64(&ids), index);
	return NULL;
}

static void rename_event(struct recorded_events *events, uint32_t index, const char *name)
{
	if (index >= events->all.count || !*name)
		return;
	free(events->all.items[index].name);
	events->all.items[index].name = xstrndup(name, MOST_NAME_BYTES);
}

void recorded_events_take_names(struct recorded_events *events, struct reader in)
{
	uint32_t count = reader_le32(&in), attribute_bytes = reader_le32(&in);
	for (uint32_t i = 0; i < count && !in.overrun; i++) {
		reader_take(&in, attribute_bytes);
		uint32_t id_count = reader_le32(&in);
		const char *name = read_counted_string(&in);
		struct reader ids = read_array(&in, id_count, sizeof(uint64_t));
		rename_event(events, id_count ? map_get(&events->by_id, reader_le64(&ids)) : i,
			     name);
	}
}

void recorded_events_update(struct recorded_events *events, struct reader in)
{
	uint64_t what = reader_le64(&in), id = reader_le64(&in);
	if (what == UPDATE_NAME)
		rename_event(events, map_get(&events->by_id, id), reader_string(&in));
}

const struct recorded_event *recorded_event_with_id(const struct recorded_events *events,
						    uint64_t id)
{
	uint32_t index = map_get(&events->by_id, id);
	return index == MAP_NONE ? NULL : &events->all.items[index];
}

// perf sees to it that the id has the same place in the records of all events.
const struct recorded_event *recorded_event_of(const struct recorded_events *events,
					       const struct perf_record *record)
{
	if (events->all.count < 2)
		return events->all.items;
	const struct recorded_event *first = events->all.items;
	if (record->type != PERF_RECORD_SAMPLE && !first->attributes.sample_id_all)
		return first;
	uint64_t id = perf_decode_stamp(&first->attributes, record).event_id;
	return recorded_event_with_id(events, id)
		       ?: record->type == PERF_RECORD_SAMPLE ? NULL
							     : first;
}

uint64_t recorded_event_time(const struct recorded_event *event, const struct perf_record *record)
{
	uint64_t time_ns = perf_decode_stamp(&event->attributes, record).time_ns;
	return time_ns > INT64_MAX ? 0 : time_ns;
}

bool recorded_event_is_dummy(const struct recorded_event *event)
{
	return event->attributes.type == PERF_TYPE_SOFTWARE &&
	       event->attributes.config == PERF_COUNT_SW_DUMMY;
}

char *recorded_event_name(const struct recorded_event *event)
{
	static const char *const generic[][10] = {
		[PERF_TYPE_HARDWARE] = {"cycles", "instructions", "cache-references",
					"cache-misses", "branches", "branch-misses", "bus-cycles",
					"stalled-cycles-frontend", "stalled-cycles-backend",
					"ref-cycles"},
		[PERF_TYPE_SOFTWARE] = {"cpu-clock", "task-clock", "page-faults",
					"context-switches", "cpu-migrations", "minor-faults",
					"major-faults", "alignment-faults", "emulation-faults",
					"dummy"},
	};
	uint32_t type = event->attributes.type;
	uint64_t config = event->attributes.config;
	if (event->name)
		return xstrdup(event->name);
	if (type < COUNT_OF(generic) && config < COUNT_OF(*generic))
		return xstrdup(generic[type][config]);
	return type == PERF_TYPE_RAW
		       ? xasprintf("r%" PRIx64, config)
		       : xasprintf("type%" PRIu32 "/config=0x%" PRIx64 "/", type, config);
}
