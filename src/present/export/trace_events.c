#include "present/export/trace_events.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

// Above the highest id that Linux gives, so that a thread's further tracks end in its own id.
enum { SPARE_ID_STEP = 10000000 };
// Above all of those, and the collection's own.
enum { MADE_UP_IDS = (TRACK_OF_UNSAMPLED + 2) * SPARE_ID_STEP };

void trace_events_deinit(struct trace_events *events)
{
	vec_deinit(&events->tracks);
	map_deinit(&events->track_by_thread_and_kind);
	map_deinit(&events->track_by_ids);
	map_deinit(&events->named_processes);
	map_deinit(&events->thread_by_ids);
	buffer_deinit(&events->text);
}

static void write_string(struct trace_events *events, const char *text)
{
	events->text.size = 0;
	buffer_append_safe(&events->text, text);
	putc('"', events->out);
	for (const char *rest = buffer_text(&events->text); *rest;) {
		rest += fwrite(rest, 1, strcspn(rest, "\"\\"), events->out);
		if (*rest)
			fprintf(events->out, "\\%c", *rest++);
	}
	putc('"', events->out);
}

static void write_time(struct trace_events *events, const char *key, uint64_t ns)
{
	fprintf(events->out, ",\"%s\":%" PRIu64, key, ns / NS_PER_US);
	if (ns % NS_PER_US)
		fprintf(events->out, ".%03" PRIu64, ns % NS_PER_US);
}

void event_begin(struct trace_events *events, char phase, struct trace_event_head head)
{
	struct event_track track = events->tracks.items[head.track];
	fprintf(events->out, "%s{\"ph\":\"%c\",\"pid\":%" PRIu64 ",\"tid\":%" PRIu64 ",\"cat\":",
		events->has_events ? ",\n" : "", phase, track.pid, track.tid);
	events->has_events = true;
	write_string(events, head.category);
	fputs(",\"name\":", events->out);
	write_string(events, head.name);
	write_time(events, "ts", head.time_ns);
}

void event_slice(struct trace_events *events, struct trace_event_head head, uint64_t length_ns)
{
	event_begin(events, 'X', head);
	write_time(events, "dur", length_ns);
	putc('}', events->out);
}

// JSON has no word for a number that is not finite.
void event_counter(struct trace_events *events, struct trace_event_head head, double value)
{
	if (!isfinite(value))
		return;
	event_begin(events, 'C', head);
	fprintf(events->out, ",\"args\":{\"value\":%.17g}}", value);
}

void event_free_slice(struct trace_events *events, struct trace_event_head head, uint64_t length_ns,
		      uint64_t id)
{
	for (const char *phase = "be"; *phase; phase++, head.time_ns += length_ns) {
		event_begin(events, *phase, head);
		fprintf(events->out, ",\"id2\":{\"local\":\"0x%" PRIx64 "\"}}", id);
	}
}

static void write_name(struct trace_events *events, uint32_t track, const char *what,
		       const char *name)
{
	event_begin(events, 'M', (struct trace_event_head){track, "__metadata", what});
	fputs(",\"args\":{\"name\":", events->out);
	write_string(events, name);
	fputs("}}", events->out);
}

static uint32_t track_with(struct trace_events *events, struct event_track ids)
{
	uint32_t track = map_intern(&events->track_by_ids, hash_u64(ids.pid) + ids.tid,
				    (uint32_t)events->tracks.count);
	if (track == events->tracks.count)
		vec_push(&events->tracks, ids);
	return track;
}

// A track has one name, and a thread may have several; so may the holders of one id in turn.
static bool has_ids_of_another(struct trace_events *events, uint32_t index)
{
	const struct profile *profile = events->profile;
	const struct thread *thread = &profile->threads.items[index];
	uint64_t ids = map_pair(profile->processes.items[thread->process].pid, thread->tid);
	const struct thread *first =
		&profile->threads.items[map_intern(&events->thread_by_ids, ids, index)];
	bool follows_exec = first->process != thread->process && thread->continues;
	return !follows_exec && strcmp(first->name, thread->name) != 0;
}

// Ids repeat across the hosts of a job, so there they are made up, and names hold the real ones.
static uint32_t add_thread_track(struct trace_events *events, uint32_t index,
				 enum thread_track_kind kind)
{
	static const char *const suffixes[] = {"", " tasks", " regions", " waits", " not sampled"};
	const struct profile *profile = events->profile;
	const struct thread *thread = &profile->threads.items[index];
	const struct process *process = &profile->processes.items[thread->process];
	struct event_track ids = {process->pid, thread->tid};
	scoped(buffer) struct buffer name = {0}, process_name = {0};
	buffer_printf(&name, "%s", thread->name);
	buffer_printf(&process_name, "%s", process->name);
	if (process->rank) {
		ids = (struct event_track){thread->process + 1,
					   profile->processes.count + index + 1};
		buffer_printf(&name, " (TID %" PRIu32 ")", thread->tid);
		buffer_printf(&process_name, " (rank %" PRIu32 ", PID %" PRIu32 ")",
			      profile->ranks.items[process->rank - 1].number, process->pid);
	} else if (has_ids_of_another(events, index)) {
		ids.tid = MADE_UP_IDS + index;
		buffer_printf(&name, " (TID %" PRIu32 ")", thread->tid);
	}
	ids.tid += (uint64_t)kind * SPARE_ID_STEP;
	buffer_printf(&name, "%s", suffixes[kind]);
	uint32_t track = track_with(events, ids);
	if (map_intern(&events->named_processes, thread->process, track) == track)
		write_name(events, track, "process_name", buffer_text(&process_name));
	write_name(events, track, "thread_name", buffer_text(&name));
	return track;
}

uint32_t thread_track(struct trace_events *events, uint32_t thread, enum thread_track_kind kind)
{
	uint32_t track = map_get(&events->track_by_thread_and_kind, map_pair(thread, kind));
	if (track == MAP_NONE) {
		track = add_thread_track(events, thread, kind);
		map_put(&events->track_by_thread_and_kind, map_pair(thread, kind), track);
	}
	return track;
}

uint32_t collection_track(struct trace_events *events, const char *name)
{
	uint64_t pid = (uint64_t)(TRACK_OF_UNSAMPLED + 1) * SPARE_ID_STEP;
	uint32_t track = track_with(events, (struct event_track){pid, pid + events->tracks.count});
	write_name(events, track, "process_name", "Collection");
	write_name(events, track, "thread_name", name);
	return track;
}
