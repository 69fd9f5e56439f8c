#include "present/serve/shown_result.h"

#include "base/clock.h"
#include "base/macros.h"
#include "store/result/plain_samples.h"

// The target shares the machine, so reading takes at most a fifth of one CPU.
enum { REST_PER_READING = 4 };
#define LEAST_REST_NS (NS_PER_SECOND / 2)

void shown_result_deinit(struct shown_result *result)
{
	vec_for_each(tracks, &result->tracks)
		tracks_free(*tracks);
	vec_deinit(&result->tracks);
	catalog_deinit(&result->catalog);
	profile_deinit(&result->profile);
}

static struct error *load(struct shown_result *result)
{
	int64_t started_ns = monotonic_ns();
	// Asked first, so that what is read after the end is all there is.
	bool is_live = result->host->is_collecting(result->folder);
	struct profile profile = {0};
	struct error *err = result->host->load(result->host, result->folder, &profile);
	if (!err && (err = profile_hold_samples(&profile)))
		profile_deinit(&profile);
	int64_t now_ns = monotonic_ns();
	result->next_refresh_ns =
		now_ns + MAX(LEAST_REST_NS, REST_PER_READING * (now_ns - started_ns));

	pthread_rwlock_wrlock(&result->lock);
	result->is_live = is_live;
	if (!err) {
		shown_result_deinit(result);
		result->profile = profile;
		catalog_init(&result->catalog, &result->profile,
			     &profile.streams.items[STREAM_OF_CPU_TIME]);
		result->input = (struct report_input){&result->profile, result->folder->path,
						      result_folder_bytes(result->folder),
						      &result->catalog, result->host->code_finder};
		result->version++;
	}
	pthread_rwlock_unlock(&result->lock);
	return err;
}

struct error *shown_result_init(struct shown_result *result, const struct viewer_host *host,
				const struct result_folder *folder)
{
	*result = (struct shown_result){host, folder,
					PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
					.refresh_lock = PTHREAD_MUTEX_INITIALIZER,
					.tracks_lock = PTHREAD_MUTEX_INITIALIZER};
	return load(result);
}

struct error *shown_result_refresh(struct shown_result *result, bool at_once)
{
	pthread_mutex_lock(&result->refresh_lock);
	bool is_due = result->is_live && (at_once || monotonic_ns() >= result->next_refresh_ns);
	struct error *err = is_due ? load(result) : NULL;
	pthread_mutex_unlock(&result->refresh_lock);
	return err;
}

struct error *shown_result_tracks(struct shown_result *result, const struct stream *lead,
				  const struct tracks **tracks)
{
	const struct profile *profile = &result->profile;
	pthread_mutex_lock(&result->tracks_lock);
	vec_resize(&result->tracks, profile->streams.count);
	struct tracks **known = &result->tracks.items[lead - profile->streams.items];
	struct error *err = *known ? NULL : tracks_make(profile, lead, known);
	*tracks = *known;
	pthread_mutex_unlock(&result->tracks_lock);
	return err;
}
