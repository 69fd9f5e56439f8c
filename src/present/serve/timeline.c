#include "present/serve/timeline.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "present/serve/drawing.h"

#include <math.h>

enum { WIDEST = 8000, USUAL_WIDTH = 1000, NARROWEST_BAR = 2 };
#define MOST_SECONDS 1e9

// In thousandths of a column, and at least 1 where there is anything.
static json_t *encode_series(const struct series *series, size_t width)
{
	json_t *values = json_array();
	double covered = 0;
	for (size_t column = 0; column < width; column++) {
		covered += series->steps[column];
		double value = (covered + series->parts[column]) * PER_MILLE;
		json_array_append_new(
			values, json_integer(value > 0.01 ? MAX(llround(MIN(value, 1e15)), 1) : 0));
	}
	return values;
}

// Ends are in order too, since the bars of a lane do not overlap.
static const struct bar *first_visible(const struct drawing *drawing, const struct bar_lane *lane)
{
	return lane->bars.items +
	       (drawing->begin_ns ? vec_count_at_most(&lane->bars, end_ns, drawing->begin_ns - 1)
				  : 0);
}

static bool is_visible(const struct drawing *drawing, const struct bar_lane *lane,
		       const struct bar *bar)
{
	return bar < lane->bars.items + lane->bars.count && bar->begin_ns <= drawing->end_ns;
}

static json_t *encode_pauses(const struct drawing *drawing)
{
	const struct bar_lane *lane = &drawing->tracks->pauses;
	struct series series = series_new(drawing->width);
	for (const struct bar *bar = first_visible(drawing, lane); is_visible(drawing, lane, bar);
	     bar++)
		series_cover(&series, drawing->width, pixel_of(drawing, bar->begin_ns),
			     pixel_of(drawing, bar->end_ns), 1);
	json_t *values = encode_series(&series, drawing->width);
	free(series.parts);
	return values;
}

static uint32_t number_name(struct drawing *drawing, uint32_t index)
{
	uint32_t fresh = (uint32_t)json_array_size(drawing->names);
	uint32_t number = map_intern(&drawing->number_by_name, index, fresh);
	const struct bar_name *name = &drawing->tracks->names.items[index];
	if (number == fresh)
		json_array_append_new(drawing->names, json_pack("{sisososo}", "id", index, "kind",
								encode_text(name->kind), "name",
								encode_text(name->name), "domain",
								encode_text(name->domain)));
	return number;
}

// Bars that together are too narrow to tell apart become one, named after the longest.
static json_t *encode_lane(struct drawing *drawing, const struct bar_lane *lane)
{
	json_t *bars = json_array();
	uint64_t narrowest_ns = (uint64_t)(NARROWEST_BAR / drawing->pixels_per_ns);
	for (const struct bar *first = first_visible(drawing, lane), *next;
	     is_visible(drawing, lane, first); first = next) {
		const struct bar *longest = first;
		for (next = first + 1; is_visible(drawing, lane, next) &&
				       next->end_ns - first->begin_ns <= narrowest_ns;
		     next++) {
			if (next->end_ns - next->begin_ns > longest->end_ns - longest->begin_ns)
				longest = next;
		}
		json_array_append_new(
			bars, json_pack("[ooiII]", encode_seconds((double)first->begin_ns),
					encode_seconds((double)next[-1].end_ns),
					number_name(drawing, longest->name),
					(json_int_t)(next - first), (json_int_t)longest->value));
	}
	return bars;
}

static double counter_value(const struct bar *bar)
{
	double value;
	memcpy(&value, &bar->value, sizeof(value));
	return value;
}

// The lowest and highest value in each column; null before the first.
static void add_counter(const struct drawing *drawing, const struct bar_lane *lane, json_t *out)
{
	json_t *lows = set_array(out, "low"), *highs = set_array(out, "high");
	const struct bar *next = first_visible(drawing, lane);
	double value = next > lane->bars.items ? counter_value(next - 1) : NAN;
	for (size_t column = 0; column < drawing->width; column++) {
		double low = value, high = value;
		for (; is_visible(drawing, lane, next) &&
		       pixel_of(drawing, next->begin_ns) <= (double)column + 1;
		     next++) {
			value = counter_value(next);
			low = fmin(low, value);
			high = fmax(high, value);
		}
		json_array_append_new(lows, encode_real(low));
		json_array_append_new(highs, encode_real(high));
	}
}

static json_t *encode_labels(struct drawing *drawing, const uint32_t *values)
{
	uint32_t first_name = (uint32_t)drawing->tracks->view.profile->span_names.count;
	json_t *names = json_array();
	for (size_t column = 0; column < drawing->width; column++)
		json_array_append_new(
			names,
			values[column]
				? json_integer(number_name(drawing, first_name + values[column]))
				: json_null());
	return names;
}

static json_t *encode_track(struct drawing *drawing, const struct track *track)
{
	json_t *out = json_object();
	const struct slot *slot = drawing_slot_of(drawing, track);
	for (size_t layer = 0; slot && layer < LAYERS; layer++) {
		if (drawing->tracks->has_layer[layer])
			set(out, layer_name(drawing->tracks, layer),
			    encode_series(&slot->layers[layer], drawing->width));
	}
	if (slot && slot->labels)
		set(out, "objects", encode_labels(drawing, slot->labels));
	if (track->kind == TRACK_COUNTER && track->lane_count) {
		add_counter(drawing, track->lanes, out);
		return out;
	}
	json_t *lanes = set_array(out, "lanes");
	for (size_t lane = 0; lane < track->lane_count; lane++)
		json_array_append_new(lanes, encode_lane(drawing, &track->lanes[lane]));
	return out;
}

static struct error *read_window(const struct http_request *request, struct drawing *drawing)
{
	uint64_t elapsed_ns = MAX(drawing->tracks->view.profile->elapsed_ns, 1);
	double begin = 0, end = MIN((double)elapsed_ns / NS_PER_SECOND, MOST_SECONDS);
	double width = USUAL_WIDTH;
	TRY(request_number(request, "begin", 0, MOST_SECONDS, &begin));
	TRY(request_number(request, "end", 0, MOST_SECONDS, &end));
	TRY(request_number(request, "width", 1, WIDEST, &width));
	drawing->begin_ns = (uint64_t)llround(begin * NS_PER_SECOND);
	drawing->end_ns = (uint64_t)llround(end * NS_PER_SECOND);
	if (drawing->end_ns <= drawing->begin_ns)
		return error_usage("'end' must come after 'begin'");
	drawing->width = (size_t)width;
	drawing->pixels_per_ns =
		(double)drawing->width / (double)(drawing->end_ns - drawing->begin_ns);
	return NULL;
}

static struct error *read_tracks(const struct http_request *request, struct drawing *drawing)
{
	size_t count = 0;
	drawing_add_slot(drawing, &drawing->tracks->all);
	vec_for_each(parameter, &request->parameters) {
		if (strcmp(parameter->name, "track") != 0)
			continue;
		const struct track *track = timeline_find_track(drawing->tracks, parameter->value);
		if (!track)
			return error_usage("there is no track '%s'", parameter->value);
		if (++count > MOST_TRACKS)
			return error_usage("ask for at most %d tracks at a time", MOST_TRACKS);
		if (track->kind >= TRACK_PROCESS && !drawing_slot_of(drawing, track))
			drawing_add_slot(drawing, track);
	}
	return NULL;
}

struct error *timeline_draw(const struct tracks *tracks, const struct http_request *request,
			    json_t *out)
{
	scoped(drawing) struct drawing drawing = {tracks, .names = set_array(out, "names")};
	TRY(read_window(request, &drawing));
	TRY(read_tracks(request, &drawing));
	TRY(drawing_fill(&drawing));
	set(out, "begin", encode_seconds((double)drawing.begin_ns));
	set(out, "end", encode_seconds((double)drawing.end_ns));
	if (tracks->pauses.bars.count)
		set(out, "paused", encode_pauses(&drawing));
	json_t *drawn = json_object();
	set(out, "tracks", drawn);
	vec_for_each(parameter, &request->parameters) {
		if (strcmp(parameter->name, "track") == 0)
			set(drawn, parameter->value,
			    encode_track(&drawing, timeline_find_track(tracks, parameter->value)));
	}
	return NULL;
}
