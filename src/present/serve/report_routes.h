// The routes whose parameters are named after the options of -report, and fill the same request.
#pragma once

#include "present/serve/encode.h"
#include "present/serve/http.h"
#include "present/serve/shown_result.h"

// A request, and the results that it is about.
struct api_call {
	const struct viewer_host *host;
	const struct http_request *request;
	struct shown_result *results[MOST_COMPARED];
	size_t result_count;
};

struct error *answer_report(const struct api_call *call, json_t *out);
struct error *answer_flame(const struct api_call *call, json_t *out);
