#include "finalize/job.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "finalize/job_merge.h"
#include "finalize/timeline.h"
#include "finalize/window.h"
#include "store/result/parts.h"

#include <errno.h>
#include <fcntl.h>

static void job_merge_deinit(struct job_merge *merge)
{
	map_deinit(&merge->origin_by_identity);
	map_deinit(&merge->stack_by_parts);
	map_deinit(&merge->span_name_by_parts);
	map_deinit(&merge->known_symbols);
	intern_pool_deinit(&merge->keys);
	vec_for_each(run, &merge->runs)
		sample_table_deinit(run);
	vec_deinit(&merge->runs);
	vec_deinit(&merge->shifts);
	vec_deinit(&merge->ends_ns);
	vec_deinit(&merge->marks);
}

static void job_part_deinit(struct job_part *part)
{
	recording_deinit(&part->recording);
	profile_deinit(&part->profile);
}

static struct error *look_for_start(void *context, const struct trace_record *record)
{
	bool is_start =
		record->kind == TRACE_INFO && strcmp(record->info.key, INFO_START_UNIX_NS) == 0;
	if (is_start && !parse_unsigned(record->info.value, context))
		*(uint64_t *)context = 0;
	return is_start || record->kind == TRACE_SAMPLE ? error_new("read far enough") : NULL;
}

// -1 with errno set.
static int open_trace(const struct result_folder *job, uint32_t rank, struct result_folder *part)
{
	error_free(job_open_part(job, rank, part));
	return part->fd < 0 ? -1 : result_file_open(part, RESULT_TRACE, O_RDONLY);
}

// Hosts share no clock but the time of day. 0 if the trace does not say.
static uint64_t start_of(const struct result_folder *job, uint32_t rank)
{
	scoped(result_folder) struct result_folder folder = RESULT_FOLDER_INIT;
	scoped_fd int fd = open_trace(job, rank, &folder);
	uint64_t unix_ns = 0;
	if (fd >= 0)
		error_free(window_read(folder.fd, fd, NULL, look_for_start, &unix_ns,
				       &(struct trace_health){0}));
	return unix_ns <= INT64_MAX ? unix_ns : 0;
}

static struct error *read_part(const struct result_folder *job, uint32_t rank,
			       struct job_part *part)
{
	scoped(result_folder) struct result_folder folder = RESULT_FOLDER_INIT;
	scoped_fd int fd = open_trace(job, rank, &folder);
	if (fd < 0)
		return error_from_errno(errno, "cannot read its trace");
	TRY(recording_read(folder.fd, fd, NULL, 0, &part->profile, &part->recording));
	if (part->profile.elapsed_ns > INT64_MAX - part->delay_ns)
		return error_new("its times are out of range");
	return NULL;
}

static struct error *merge_part(struct job_merge *merge, const struct result_folder *job,
				uint32_t number, uint64_t delay_ns)
{
	scoped(job_part) struct job_part part = {.delay_ns = delay_ns};
	recording_init(&part.recording, &part.profile);
	scoped_error struct error *unread = read_part(job, number, &part);
	const char *partial = unread ? unread->message : profile_info(&part.profile, INFO_PARTIAL);
	struct rank rank = {
		number,
		profile_text(merge->profile, profile_info(&part.profile, INFO_HOST)),
		profile_text(merge->profile, profile_info(&part.profile, INFO_TARGET_STATUS)),
		profile_text(merge->profile, partial),
	};
	vec_push(&merge->profile->ranks, rank);
	vec_push(&merge->ends_ns, unread ? UINT64_MAX : delay_ns + part.profile.elapsed_ns);
	merge->recording->live |= part.recording.live;
	if (unread)
		return NULL;
	merge_facts(merge, &part);
	return merge_tables(merge, &part);
}

struct error *recording_read_job(const struct result_folder *job, struct profile *profile,
				 struct recording *recording)
{
	// Asked first, so that whatever is written during the reading makes the profile stale.
	recording->trace_bytes = job_file_bytes(job, RESULT_TRACE);
	scoped_vec struct rank_numbers ranks = {0};
	job_list_parts(job, &ranks);
	if (!ranks.count)
		return error_with_hint(error_new("it holds the part of no rank"),
				       "copy its rank-N folders too, or wait for the job to start");

	scoped_free uint64_t *starts_ns = xcalloc(ranks.count, sizeof(*starts_ns));
	uint64_t first_ns = 0;
	for (size_t i = 0; i < ranks.count; i++) {
		starts_ns[i] = start_of(job, ranks.items[i]);
		if (starts_ns[i] && (!first_ns || starts_ns[i] < first_ns))
			first_ns = starts_ns[i];
	}
	scoped(job_merge) struct job_merge merge = {profile, recording};
	for (size_t i = 0; i < ranks.count; i++)
		TRY(merge_part(&merge, job, ranks.items[i], (starts_ns[i] ?: first_ns) - first_ns));
	finish_facts(&merge);
	note_count(profile, INFO_START_UNIX_NS, first_ns);
	note_count(profile, INFO_JOB_RANKS, job_rank_count(job));
	return finish_tables(&merge);
}
