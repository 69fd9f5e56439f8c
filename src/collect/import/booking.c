#include "collect/import/booking.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/info_keys.h"

#include <inttypes.h>

void booking_deinit(struct booking *booking)
{
	vec_deinit(&booking->ids);
	intern_pool_deinit(&booking->counters);
	vec_deinit(&booking->readings);
}

static void write_event(struct booking *booking, size_t index, const char *name)
{
	const struct perf_event_attr *attributes = &booking->events->all.items[index].attributes;
	bool varies = attributes->freq || attributes->sample_type & PERF_SAMPLE_READ;
	struct trace_event record = {
		.id = booking->ids.items[index],
		.name = name,
		.period = varies ? 0 : attributes->sample_period,
		.precision = attributes->precise_ip,
		.flags = attributes->exclude_kernel ? EVENT_USER_ONLY
			 : attributes->exclude_user ? EVENT_KERNEL_ONLY
						    : 0,
	};
	trace_write(booking->trace, &(struct trace_record){TRACE_EVENT, .event = record});
}

static void take_clock(struct booking *booking, const struct perf_event_attr *attributes,
		       uint32_t id)
{
	booking->clock = id;
	booking->is_clock_partial = attributes->exclude_kernel || attributes->exclude_user;
	if (attributes->sample_period)
		trace_write_info(booking->trace, INFO_INTERVAL_NS, "%" PRIu64,
				 (uint64_t)(attributes->freq
						    ? NS_PER_SECOND / attributes->sample_freq
						    : attributes->sample_period));
}

static void define_new_events(struct booking *booking)
{
	while (booking->ids.count < booking->events->all.count) {
		const struct recorded_event *event =
			&booking->events->all.items[booking->ids.count];
		size_t index = vec_push(&booking->ids, 0);
		if (recorded_event_is_dummy(event))
			continue;
		booking->ids.items[index] = ++booking->last_id;
		scoped_free char *name = recorded_event_name(event);
		write_event(booking, index, name);
		if (!booking->clock && perf_event_is_clock(&event->attributes))
			take_clock(booking, &event->attributes, booking->last_id);
	}
}

static void book(struct booking *booking, const struct recorded_event *event, uint64_t count,
		 bool is_idle, struct trace_sample sample)
{
	sample.event = booking->ids.items[event - booking->events->all.items];
	sample.weight_ns = count;
	if (!sample.event)
		return;
	trace_write(booking->trace, &(struct trace_record){TRACE_SAMPLE, .sample = sample});
	// A clock's sample is booked again as CPU time, unless it found the CPU idle.
	if (sample.event != booking->clock || is_idle)
		return;
	sample.event = 0;
	trace_write(booking->trace, &(struct trace_record){TRACE_SAMPLE, .sample = sample});
}

// Each thread has its own copy of an inherited counter, under the same id.
static uint64_t rise_of(struct booking *booking, const struct perf_sample *sample, uint64_t id,
			uint64_t value)
{
	const uint64_t key[] = {id, sample->attributes->inherit ? sample->stamp.tid : 0};
	uint32_t counter = intern_bytes(&booking->counters, key, sizeof(key));
	vec_resize(&booking->readings, booking->counters.entries.count);
	uint64_t before = booking->readings.items[counter];
	booking->readings.items[counter] = value;
	return value < before ? value : value - before;
}

void booking_add(struct booking *booking, const struct recorded_event *event,
		 struct perf_sample *sample, struct trace_sample place)
{
	define_new_events(booking);
	bool is_idle = sample->stamp.pid == 0;
	// A sample that read its group's counters stands for their rise, and not for its period.
	if (!sample->counters.left)
		book(booking, event, sample->period, is_idle, place);
	for (uint64_t id, value; perf_sample_next_counter(sample, &id, &value);) {
		const struct recorded_event *member = recorded_event_with_id(booking->events, id);
		uint64_t rise = member ? rise_of(booking, sample, id, value) : 0;
		if (rise)
			book(booking, member, rise, is_idle, place);
	}
}

void booking_finish(struct booking *booking)
{
	define_new_events(booking);
	scoped(intern_pool) struct intern_pool names = {0};
	for (size_t i = 0; i < booking->ids.count; i++) {
		scoped_free char *name = recorded_event_name(&booking->events->all.items[i]);
		size_t known = names.entries.count;
		bool is_taken = intern_bytes(&names, name, strlen(name)) < known;
		scoped_free char *numbered = xasprintf("%s#%" PRIu32, name, booking->ids.items[i]);
		if (booking->ids.items[i])
			write_event(booking, i, is_taken ? numbered : name);
	}
	if (!booking->clock)
		trace_write_info(booking->trace, INFO_NO_CPU_TIME, "1");
}
