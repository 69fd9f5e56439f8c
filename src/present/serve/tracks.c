#include "present/serve/tracks.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/workers.h"
#include "query/attribute.h"
#include "query/names.h"
#include "store/result/events.h"

enum { SHARES = 8 };

static void track_deinit(struct track *track)
{
	for (size_t lane = 0; lane < track->lane_count; lane++)
		vec_deinit(&track->lanes[lane].bars);
	free(track->lanes);
}

void tracks_free(struct tracks *tracks)
{
	if (!tracks)
		return;
	vec_for_each(track, &tracks->of_name)
		track_deinit(track);
	vec_for_each(track, &tracks->of_thread)
		track_deinit(track);
	track_deinit(&tracks->marks);
	vec_deinit(&tracks->chunks);
	vec_deinit(&tracks->names);
	vec_deinit(&tracks->pauses.bars);
	vec_deinit(&tracks->of_name);
	vec_deinit(&tracks->of_process);
	vec_deinit(&tracks->of_thread);
	view_deinit(&tracks->view);
	free(tracks);
}

// One worker's part of the chunks.
struct share {
	struct tracks *tracks;
	size_t first_chunk;
	uint64_t *ns_of; // by thread * LAYERS + layer
	struct error *failure;
};

void pieces_read(struct pieces *pieces, const struct batch *batch)
{
	batch_read(batch, COLUMN_TIME, pieces->times_ns);
	batch_read(batch, COLUMN_WEIGHT, pieces->lengths_ns);
	batch_read(batch, COLUMN_THREAD, pieces->threads);
	batch_read(batch, COLUMN_KIND, pieces->kinds);
}

static void extend(struct reach *reach, uint64_t begin_ns, uint64_t end_ns)
{
	reach->begin_ns = MIN(reach->begin_ns, begin_ns);
	reach->end_ns = MAX(reach->end_ns, end_ns);
}

static struct reach index_batch(struct share *share, const struct batch *batch)
{
	bool is_of_event = share->tracks->measured.measure;
	struct reach reach = {UINT64_MAX, 0};
	struct pieces pieces;
	pieces_read(&pieces, batch);
	for (size_t row = 0; row < batch->count; row++) {
		enum layer_id layer = layer_of(pieces.kinds[row]);
		reach.is_mixed |=
			layer != LAYER_CPU || pieces.lengths_ns[row] > pieces.times_ns[row];
		if (layer == LAYERS)
			continue;
		uint64_t length_ns = pieces.lengths_ns[row];
		uint64_t end_ns = pieces.times_ns[row] + (layer >= LAYER_WAIT ? length_ns : 0);
		share->ns_of[pieces.threads[row] * LAYERS + layer] += length_ns;
		if (is_of_event)
			length_ns = 0;
		else if (layer == LAYER_NOT_SAMPLED)
			length_ns = MAX(length_ns, (uint64_t)BOOKING_PERIOD_NS);
		extend(&reach, end_ns - MIN(end_ns, length_ns), end_ns);
	}
	return reach;
}

static void index_chunk(struct share *share, const struct plain_chunk *chunk,
			struct chunk_reach *reach)
{
	reach->whole = (struct reach){UINT64_MAX, 0};
	struct reach *next = reach->of_batch;
	for (struct batch batch = {chunk}; batch_next(&batch); next++) {
		*next = index_batch(share, &batch);
		extend(&reach->whole, next->begin_ns, next->end_ns);
	}
}

static void index_share(void *context)
{
	struct share *share = context;
	struct tracks *tracks = share->tracks;
	scoped(chunk_reader) struct chunk_reader reader = {0};
	for (size_t chunk = share->first_chunk; chunk < tracks->chunks.count; chunk += SHARES) {
		share->failure = read_chunk(&reader, tracks->view.profile, chunk, PIECE_COLUMNS);
		if (share->failure)
			return;
		index_chunk(share, &reader.chunk, &tracks->chunks.items[chunk]);
	}
}

static void add_times(struct tracks *tracks, const struct share *share)
{
	const struct profile *profile = tracks->view.profile;
	for (size_t thread = 0; thread < profile->threads.count; thread++) {
		struct track *own = &tracks->of_thread.items[thread];
		const uint64_t *ns = &share->ns_of[thread * LAYERS];
		uint64_t cpu_ns = ns[LAYER_CPU] + ns[LAYER_NOT_SAMPLED];
		own->cpu_ns += cpu_ns;
		tracks->of_process.items[profile->threads.items[thread].process].cpu_ns += cpu_ns;
		tracks->all.cpu_ns += cpu_ns;
		for (size_t layer = 0; layer < LAYERS; layer++) {
			own->is_used |= ns[layer] > 0;
			tracks->has_layer[layer] |= ns[layer] > 0;
		}
	}
}

static void add_bar(struct track *track, struct bar bar)
{
	size_t lane = 0;
	while (lane < track->lane_count && vec_last(&track->lanes[lane].bars).end_ns > bar.begin_ns)
		lane++;
	track->is_used = true;
	if (lane == MOST_LANES) {
		track->undrawn_bars++;
		return;
	}
	if (lane == track->lane_count) {
		track->lanes =
			xreallocarray(track->lanes, ++track->lane_count, sizeof(struct bar_lane));
		track->lanes[lane] = (struct bar_lane){0};
	}
	vec_push(&track->lanes[lane].bars, bar);
}

// As a filter names it.
static const char *span_label(struct view *view, uint32_t index)
{
	const struct span_name *name = &view->profile->span_names.items[index];
	if (name->type == SPAN_REGION)
		return region_name(view, index);
	if (name->type == SPAN_TASK)
		return attribute_label(ATTRIBUTE_TASK, view, &(struct point){.origin.task = index});
	return name->name;
}

static void name_spans(struct tracks *tracks)
{
	static const char *const kinds[] = {[SPAN_TASK] = "task",
					    [SPAN_FRAME] = "frame",
					    [SPAN_MARKER] = "marker",
					    [SPAN_COUNTER] = "counter",
					    [SPAN_REGION] = "region"};
	const struct profile *profile = tracks->view.profile;
	for (uint32_t index = 0; index < profile->span_names.count; index++) {
		const struct span_name *name = &profile->span_names.items[index];
		vec_push(&tracks->names,
			 (struct bar_name){kinds[name->type], span_label(&tracks->view, index),
					   name->domain});
		vec_push(&tracks->of_name,
			 (struct track){name->type == SPAN_FRAME ? TRACK_FRAMES : TRACK_COUNTER,
					index});
	}
}

static void index_bars(void *context)
{
	struct tracks *tracks = context;
	const struct profile *profile = tracks->view.profile;
	name_spans(tracks);
	for (uint32_t object = 0; object < profile->sync_objects.count; object++)
		vec_push(&tracks->names,
			 (struct bar_name){"sync-object", object_name(&tracks->view, object), ""});
	vec_for_each(span, &profile->spans) {
		uint32_t type = profile->span_names.items[span->name].type;
		add_bar(type == SPAN_FRAME || type == SPAN_COUNTER
				? &tracks->of_name.items[span->name]
				: &tracks->of_thread.items[span->thread],
			(struct bar){span->begin_ns, span->begin_ns + span->length_ns, span->value,
				     span->name});
	}
	vec_for_each(interval, &profile->intervals) {
		struct bar bar = {interval->begin_ns, interval->end_ns};
		if (interval->type == INTERVAL_PAUSE) {
			vec_push(&tracks->pauses.bars, bar);
			continue;
		}
		bar.name = (uint32_t)vec_push(&tracks->names,
					      (struct bar_name){"mark", interval->label, ""});
		add_bar(&tracks->marks, bar);
	}
}

static struct error *index_all(struct tracks *tracks)
{
	scoped(workers) struct workers workers = WORKERS_INIT;
	struct share shares[SHARES];
	workers_add(&workers, index_bars, tracks);
	for (size_t i = 0; i < SHARES; i++) {
		shares[i] = (struct share){
			tracks, i, xcalloc(tracks->of_thread.count * LAYERS, sizeof(uint64_t))};
		workers_add(&workers, index_share, &shares[i]);
	}
	workers_run(&workers);
	struct error *err = NULL;
	for (size_t i = 0; i < SHARES; i++) {
		add_times(tracks, &shares[i]);
		free(shares[i].ns_of);
		err = err ?: take_pointer(&shares[i].failure);
		error_free(shares[i].failure);
	}
	return err;
}

struct error *tracks_make(const struct profile *profile, const struct event *event,
			  struct tracks **made)
{
	struct tracks *tracks = xcalloc(1, sizeof(*tracks));
	tracks->measured = event ? profile_of_event(profile, event) : *profile;
	profile = &tracks->measured;
	view_init(&tracks->view, profile, (struct view_modes){0});
	tracks->marks.kind = TRACK_MARKS;
	vec_resize(&tracks->chunks, profile->samples.chunks.count);
	for (uint32_t process = 0; process < profile->processes.count; process++)
		vec_push(&tracks->of_process, (struct track){TRACK_PROCESS, process});
	for (uint32_t thread = 0; thread < profile->threads.count; thread++)
		vec_push(&tracks->of_thread, (struct track){TRACK_THREAD, thread});
	struct error *err = index_all(tracks);
	if (err)
		tracks_free(tracks);
	else
		*made = tracks;
	return err;
}
