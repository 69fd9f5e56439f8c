// The page and its JSON API, which docs/viewer-api.md describes.
#pragma once

#include "present/serve/http.h"
#include "present/serve/shown_result.h"

struct viewer {
	const struct viewer_host *host;
	struct shown_result results[MOST_COMPARED];
	size_t result_count;
};

// Its context is a viewer.
http_handler viewer_handle;
