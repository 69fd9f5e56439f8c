#include "present/serve/routes.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "present/report/lead.h"
#include "present/serve/assets.h"
#include "present/serve/flame.h"
#include "present/serve/report_routes.h"
#include "present/serve/timeline.h"

enum { HTTP_OK = 200, HTTP_BAD_REQUEST = 400, HTTP_NOT_FOUND = 404, HTTP_WRONG_METHOD = 405 };
enum { HTTP_FAILED = 500 };

static const char *live_state(const struct api_call *call, const struct shown_result *result)
{
	bool is_paused = false;
	scoped_error struct error *err = call->host->ask_if_paused(result->folder, &is_paused);
	return err ? "unreachable" : is_paused ? "paused" : "running";
}

// The values of -event. The first is what the result was collected for.
static void list_measures(const struct profile *profile, json_t *names)
{
	const struct stream *first = purpose_of(profile);
	json_array_append_new(names, encode_text(lead_name(profile, first)));
	vec_for_each(stream, &profile->streams) {
		if (stream != first && is_choosable(profile, stream))
			json_array_append_new(names, encode_text(lead_name(profile, stream)));
	}
}

static void describe_result(const struct api_call *call, const struct shown_result *result,
			    json_t *out)
{
	const struct profile *profile = &result->profile;
	set(out, "path", encode_text(result->folder->path));
	set(out, "program", encode_text(profile_info(profile, INFO_COMMAND_LINE) ?: ""));
	set(out, "analysis", encode_text(profile_info(profile, INFO_ANALYSIS) ?: ""));
	set(out, "elapsed", encode_seconds((double)profile->elapsed_ns));
	set(out, "version", json_integer(result->version));
	set(out, "state", json_string(result->is_live ? live_state(call, result) : "ended"));
	json_t *reports = set_array(out, "reports");
	const struct report_type *type;
	for (size_t i = 0; (type = report_type_at(i)); i++) {
		if (type->is_offered && type->is_offered(type, profile))
			json_array_append_new(reports, json_string(type->name));
	}
	list_measures(profile, set_array(out, "measures"));
	json_t *names = set_array(out, "metrics");
	vec_for_each(metric, &result->catalog.metrics) {
		if (flame_can_draw(metric))
			json_array_append_new(names, encode_text(metric->name));
	}
}

static struct error *answer_results(const struct api_call *call, json_t *out)
{
	json_t *results = set_array(out, "results"), *keys = set_array(out, "keys");
	for (size_t i = 0; i < call->result_count; i++)
		describe_result(call, call->results[i], append_object(results));
	vec_for_each(key, &call->results[0]->catalog.keys)
		json_array_append_new(
			keys,
			json_pack("{sososb}", "name", encode_text((*key)->name), "header",
				  encode_text(attribute_header((*key)->attribute, (*key)->label)),
				  "code", dimension_is_code(*key)));
	return NULL;
}

static struct error *find_tracks(const struct api_call *call, const struct tracks **tracks)
{
	struct shown_result *result = call->results[0];
	struct report_options options = {&hotspots_report,
					 .event = request_text(call->request, "event")};
	const struct stream *lead;
	TRY(choose_lead(&options, &result->input, &lead));
	return shown_result_tracks(result, lead, tracks);
}

static struct error *answer_tracks(const struct api_call *call, json_t *out)
{
	const struct tracks *tracks;
	TRY(find_tracks(call, &tracks));
	timeline_list_tracks(tracks, out);
	return NULL;
}

static struct error *answer_timeline(const struct api_call *call, json_t *out)
{
	const struct tracks *tracks;
	TRY(find_tracks(call, &tracks));
	return timeline_draw(tracks, call->request, out);
}

static struct error *answer_command(const struct api_call *call, json_t *out)
{
	static const char *const allowed[] = {[VIEWER_PAUSE] = "pause",
					      [VIEWER_RESUME] = "resume",
					      [VIEWER_MARK] = "mark",
					      [VIEWER_STOP] = "stop"};
	const char *name = request_text(call->request, "command") ?: "";
	for (enum viewer_command i = 0; i < COUNT_OF(allowed); i++) {
		if (strcmp(name, allowed[i]) != 0)
			continue;
		scoped_free char *answer = NULL;
		TRY(call->host->command(call->results[0]->folder, i,
					request_text(call->request, "label"), &answer));
		set(out, "answer", encode_text(answer));
		return shown_result_refresh(call->results[0], true);
	}
	return error_usage("'command' must be pause, resume, mark or stop");
}

static const struct api_route {
	const char *path;
	struct error *(*answer)(const struct api_call *call, json_t *out);
	bool is_post;	  // and it reads no profile
	bool follows_all; // it takes every result, and first brings the live ones up to date
} routes[] = {
	{"api/results", answer_results, .follows_all = true},
	{"api/report", answer_report},
	{"api/flame", answer_flame},
	{"api/tracks", answer_tracks},
	{"api/timeline", answer_timeline},
	{"api/command", answer_command, .is_post = true},
};

static struct error *choose_results(struct viewer *viewer, const struct api_route *route,
				    struct api_call *call)
{
	const char *choice = request_text(call->request, "result") ?: "1";
	bool takes_all =
		route->follows_all || (strcmp(choice, "both") == 0 && viewer->result_count > 1);
	for (size_t i = 0; i < viewer->result_count; i++) {
		if (takes_all || (choice[0] == (char)('1' + i) && !choice[1]))
			call->results[call->result_count++] = &viewer->results[i];
	}
	if (!call->result_count)
		return error_with_hint(error_usage("no result '%s' is open", choice),
				       "start the viewer with -r twice to compare two");
	return NULL;
}

static struct error *follow_route(struct viewer *viewer, const struct api_route *route,
				  const struct http_request *request, json_t *out)
{
	struct api_call call = {viewer->host, request};
	TRY(choose_results(viewer, route, &call));
	if (route->is_post)
		return route->answer(&call, out);
	for (size_t i = 0; route->follows_all && i < viewer->result_count; i++)
		TRY(shown_result_refresh(&viewer->results[i], false));
	// Always in this order, so that two requests cannot hold each other up.
	size_t count = viewer->result_count;
	for (size_t i = 0; i < count; i++)
		pthread_rwlock_rdlock(&viewer->results[i].lock);
	struct error *err = route->answer(&call, out);
	for (size_t i = 0; i < count; i++)
		pthread_rwlock_unlock(&viewer->results[i].lock);
	return err;
}

static struct http_response json_response(unsigned status, const json_t *body)
{
	return (struct http_response){status, "application/json", encode_document(body)};
}

static struct http_response failure(unsigned status, struct error *err)
{
	json_auto_t *body = json_pack("{soso}", "error", encode_text(err->message), "hint",
				      encode_text(err->hint ?: ""));
	error_free(err);
	return json_response(status, body);
}

struct http_response viewer_handle(void *context, const struct http_request *request)
{
	static const struct {
		const char *path, *type, *text;
	} files[] = {
		{"", "text/html; charset=utf-8", viewer_html},
		{"viewer.css", "text/css; charset=utf-8", viewer_css},
		{"viewer.js", "text/javascript; charset=utf-8", viewer_js},
	};
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		if (strcmp(request->path, files[i].path) == 0)
			return (struct http_response){HTTP_OK, files[i].type,
						      xstrdup(files[i].text)};
	}
	for (const struct api_route *route = routes; route < routes + COUNT_OF(routes); route++) {
		if (strcmp(request->path, route->path) != 0)
			continue;
		if (request->is_post != route->is_post)
			return failure(HTTP_WRONG_METHOD,
				       error_new("use %s", route->is_post ? "POST" : "GET"));
		json_auto_t *out = json_object();
		struct error *err = follow_route(context, route, request, out);
		return err ? failure(err->usage ? HTTP_BAD_REQUEST : HTTP_FAILED, err)
			   : json_response(HTTP_OK, out);
	}
	return failure(HTTP_NOT_FOUND, error_new("there is no such route"));
}
