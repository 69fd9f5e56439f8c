#include "present/serve/tracks.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/workers.h"
#include "query/names.h"

enum { INDEXERS = 8 };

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
	catalog_deinit(&tracks->catalog);
	free(tracks);
}

// One worker's part of the chunks.
struct indexer {
	struct tracks *tracks;
	size_t first_chunk;
	uint64_t *weight_of; // by thread * LAYERS + layer
	struct error *failure;
};

void pieces_read(struct pieces *pieces, const struct batch *batch)
{
	batch_read(batch, COLUMN_TIME, pieces->times_ns);
	batch_read(batch, COLUMN_WEIGHT, pieces->weights);
	batch_read(batch, COLUMN_THREAD, pieces->threads);
	batch_read(batch, COLUMN_KIND, pieces->kinds);
}

static void extend(struct reach *reach, uint64_t begin_ns, uint64_t end_ns)
{
	reach->begin_ns = MIN(reach->begin_ns, begin_ns);
	reach->end_ns = MAX(reach->end_ns, end_ns);
}

static struct reach index_batch(struct indexer *indexer, size_t summed, const struct batch *batch)
{
	const struct stream *stream = indexer->tracks->catalog.summed.items[summed].stream;
	struct reach reach = {UINT64_MAX, 0, stream->timing != TIMING_ENDS};
	struct pieces pieces;
	pieces_read(&pieces, batch);
	for (size_t row = 0; row < batch->count; row++) {
		size_t layer = layer_of(summed, pieces.kinds[row]);
		uint64_t length_ns = is_drawn_as_time(stream) ? pieces.weights[row] : 0;
		uint64_t end_ns = pieces.times_ns[row] + (stream_lasts(stream) ? length_ns : 0);
		reach.is_mixed |= layer != LAYER_LEAD || length_ns > end_ns;
		indexer->weight_of[pieces.threads[row] * LAYERS + layer] += pieces.weights[row];
		if (layer == LAYER_NOT_SAMPLED)
			length_ns = MAX(length_ns, (uint64_t)BOOKING_PERIOD_NS);
		extend(&reach, end_ns - MIN(end_ns, length_ns), end_ns);
	}
	return reach;
}

static void index_chunk(struct indexer *indexer, const struct plain_chunk *chunk,
			struct chunk_reach *reach)
{
	reach->whole = (struct reach){UINT64_MAX, 0};
	struct reach *next = reach->of_batch;
	for (struct batch batch = {chunk}; batch_next(&batch); next++) {
		*next = index_batch(indexer, reach->summed, &batch);
		extend(&reach->whole, next->begin_ns, next->end_ns);
	}
}

static void index_chunks(void *context)
{
	struct indexer *indexer = context;
	struct tracks *tracks = indexer->tracks;
	scoped(chunk_reader) struct chunk_reader reader = {0};
	for (size_t chunk = indexer->first_chunk; chunk < tracks->chunks.count; chunk += INDEXERS) {
		struct chunk_reach *reach = &tracks->chunks.items[chunk];
		indexer->failure =
			read_chunk(&reader, tracks->view.profile,
				   &tracks->catalog.summed.items[reach->summed].stream->samples,
				   reach->index, PIECE_COLUMNS);
		if (indexer->failure)
			return;
		index_chunk(indexer, &reader.chunk, reach);
	}
}

static void add_weights(struct tracks *tracks, const struct indexer *indexer)
{
	const struct profile *profile = tracks->view.profile;
	for (size_t thread = 0; thread < profile->threads.count; thread++) {
		struct track *own = &tracks->of_thread.items[thread];
		const uint64_t *of_layer = &indexer->weight_of[thread * LAYERS];
		uint64_t weight = of_layer[LAYER_LEAD] + of_layer[LAYER_NOT_SAMPLED];
		own->weight += weight;
		tracks->of_process.items[profile->threads.items[thread].process].weight += weight;
		tracks->all.weight += weight;
		for (size_t layer = 0; layer < LAYERS; layer++) {
			own->is_used |= of_layer[layer] > 0;
			tracks->has_layer[layer] |= of_layer[layer] > 0;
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

static void name_spans(struct tracks *tracks)
{
	const struct profile *profile = tracks->view.profile;
	for (uint32_t index = 0; index < profile->span_names.count; index++) {
		const struct span_name *name = &profile->span_names.items[index];
		vec_push(&tracks->names,
			 (struct bar_name){span_type_names[name->type],
					   span_label(&tracks->view, index), name->domain});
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
	vec_push(&tracks->names, (struct bar_name){"", "", ""});
	for (uint32_t i = 1; i < profile->label_values.count; i++) {
		const struct label *label =
			&profile->labels.items[profile->label_values.items[i].label];
		const char *name = label_value_name(&tracks->view, label, i);
		vec_push(&tracks->names, (struct bar_name){label->key, name, ""});
	}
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
	struct indexer indexers[INDEXERS];
	workers_add(&workers, index_bars, tracks);
	for (size_t i = 0; i < INDEXERS; i++) {
		indexers[i] = (struct indexer){
			tracks, i, xcalloc(tracks->of_thread.count * LAYERS, sizeof(uint64_t))};
		workers_add(&workers, index_chunks, &indexers[i]);
	}
	workers_run(&workers);
	struct error *err = NULL;
	for (size_t i = 0; i < INDEXERS; i++) {
		add_weights(tracks, &indexers[i]);
		free(indexers[i].weight_of);
		err = err ?: take_pointer(&indexers[i].failure);
		error_free(indexers[i].failure);
	}
	return err;
}

struct error *tracks_make(const struct profile *profile, const struct stream *lead,
			  struct tracks **made)
{
	struct tracks *tracks = xcalloc(1, sizeof(*tracks));
	catalog_init(&tracks->catalog, profile, lead);
	view_init(&tracks->view, &tracks->catalog, (struct view_modes){0});
	tracks->marks.kind = TRACK_MARKS;
	for (size_t summed = 0; summed < tracks->catalog.summed.count; summed++) {
		const struct stream *stream = tracks->catalog.summed.items[summed].stream;
		size_t chunks =
			!summed || is_drawn_as_time(stream) ? stream->samples.chunks.count : 0;
		tracks->has_labels |= chunks && stream_lasts(stream) && *stream->label;
		for (size_t chunk = 0; chunk < chunks; chunk++)
			vec_push(&tracks->chunks, (struct chunk_reach){summed, chunk});
	}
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
