#include "base/macros.h"
#include "base/text.h"
#include "present/serve/timeline.h"

enum { MOST_THREADS = 5000, MOST_NAMED_TRACKS = 200 };

const char *layer_name(const struct tracks *tracks, size_t layer)
{
	if (layer == LAYER_NOT_SAMPLED)
		return "unsampled";
	const struct stream *stream =
		tracks->catalog.summed.items[layer ? layer - LAYER_NOT_SAMPLED : 0].stream;
	return is_drawn_as_time(stream)	    ? stream->name
	       : stream->unit == UNIT_BYTES ? "bytes"
					    : "events";
}

// A track's id is its kind and its index.
static const char *const kind_names[] = {
	[TRACK_ALL] = "all",	     [TRACK_MARKS] = "marks",	  [TRACK_FRAMES] = "frames",
	[TRACK_COUNTER] = "counter", [TRACK_PROCESS] = "process", [TRACK_THREAD] = "thread",
};

const struct track *timeline_find_track(const struct tracks *tracks, const char *id)
{
	const struct {
		const struct track *items;
		size_t count;
	} lists[] = {
		[TRACK_ALL] = {&tracks->all, 1},
		[TRACK_MARKS] = {&tracks->marks, 1},
		[TRACK_FRAMES] = {tracks->of_name.items, tracks->of_name.count},
		[TRACK_COUNTER] = {tracks->of_name.items, tracks->of_name.count},
		[TRACK_PROCESS] = {tracks->of_process.items, tracks->of_process.count},
		[TRACK_THREAD] = {tracks->of_thread.items, tracks->of_thread.count},
	};
	for (size_t kind = 0; kind < COUNT_OF(lists); kind++) {
		size_t length = strlen(kind_names[kind]);
		uint64_t index;
		if (strncmp(id, kind_names[kind], length) == 0 &&
		    parse_unsigned(id + length, &index) && index < lists[kind].count)
			return &lists[kind].items[index];
	}
	return NULL;
}

static json_t *add_track(const struct tracks *tracks, json_t *list, const struct track *track,
			 const char *name)
{
	json_t *object = append_object(list);
	set(object, "id", json_sprintf("%s%u", kind_names[track->kind], track->index));
	set(object, "kind", json_string(kind_names[track->kind]));
	set(object, "name", encode_text(name));
	set(object, "total", encode_value(lead_value(&tracks->catalog, track->weight)));
	set(object, "lanes", json_integer(track->lane_count));
	if (track->undrawn_bars)
		set(object, "undrawn", json_integer((json_int_t)track->undrawn_bars));
	return object;
}

// Returns how many were left out.
static size_t add_named_tracks(const struct tracks *tracks, json_t *list)
{
	size_t count = 0;
	for (enum track_kind kind = TRACK_FRAMES; kind <= TRACK_COUNTER; kind++) {
		vec_for_each(track, &tracks->of_name) {
			const struct bar_name *name = &tracks->names.items[track->index];
			if (track->kind == kind && track->is_used && count++ < MOST_NAMED_TRACKS)
				add_track(tracks, list, track,
					  kind == TRACK_FRAMES ? name->domain : name->name);
		}
	}
	return count - MIN(count, MOST_NAMED_TRACKS);
}

struct listed_thread {
	const struct track *own, *process;
};

static int compare_heat(const struct track *a, const struct track *b)
{
	return COMPARE(b->weight, a->weight) ?: COMPARE(a->index, b->index);
}

static int compare_threads(const void *left, const void *right)
{
	const struct listed_thread *a = left, *b = right;
	return compare_heat(a->own, b->own);
}

static int compare_processes(const void *left, const void *right)
{
	const struct listed_thread *a = left, *b = right;
	return compare_heat(a->process, b->process) ?: compare_heat(a->own, b->own);
}

// Returns how many were left out.
static size_t add_threads(const struct tracks *tracks, json_t *list)
{
	const struct profile *profile = tracks->view.profile;
	scoped_vec VEC(struct listed_thread) threads = {0};
	vec_for_each(track, &tracks->of_thread) {
		uint32_t process = profile->threads.items[track->index].process;
		if (track->is_used)
			vec_push(&threads,
				 (struct listed_thread){track, &tracks->of_process.items[process]});
	}
	size_t omitted = threads.count - MIN(threads.count, MOST_THREADS);
	vec_sort(&threads, compare_threads);
	threads.count -= omitted;
	vec_sort(&threads, compare_processes);
	json_t *members = NULL;
	vec_for_each(listed, &threads) {
		const struct thread *thread = &profile->threads.items[listed->own->index];
		const struct process *process = &profile->processes.items[thread->process];
		if (listed == threads.items || listed->process != listed[-1].process) {
			json_t *object = add_track(tracks, list, listed->process, process->name);
			set(object, "pid", json_integer(process->pid));
			if (process->rank)
				set(object, "rank",
				    json_integer(profile->ranks.items[process->rank - 1].number));
			members = set_array(object, "threads");
		}
		set(add_track(tracks, members, listed->own, thread->name), "tid",
		    json_integer(thread->tid));
	}
	return omitted;
}

void timeline_list_tracks(const struct tracks *tracks, json_t *out)
{
	json_t *list = set_array(out, "tracks"), *layers = set_array(out, "layers");
	add_track(tracks, list, &tracks->all,
		  leads_with_cpu_time(&tracks->catalog) ? "CPU use" : tracks->catalog.lead->brief);
	if (tracks->marks.is_used)
		add_track(tracks, list, &tracks->marks, "Marks");
	size_t omitted = add_named_tracks(tracks, list);
	omitted += add_threads(tracks, list);
	set(out, "omitted", json_integer((json_int_t)omitted));
	for (size_t layer = 0; layer < LAYERS; layer++) {
		if (tracks->has_layer[layer])
			json_array_append_new(layers, encode_text(layer_name(tracks, layer)));
	}
	if (tracks->pauses.bars.count)
		json_array_append_new(layers, json_string("paused"));
}
