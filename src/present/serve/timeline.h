// The timeline as the page draws it: its rows, and a few of them at the width of the screen.
#pragma once

#include "present/serve/encode.h"
#include "present/serve/http.h"
#include "present/serve/tracks.h"

void timeline_list_tracks(const struct tracks *tracks, json_t *out);
// The track of that id in the list, or NULL.
const struct track *timeline_find_track(const struct tracks *tracks, const char *id);

struct error *timeline_draw(const struct tracks *tracks, const struct http_request *request,
			    json_t *out);

const char *layer_name(const struct tracks *tracks, size_t layer);
