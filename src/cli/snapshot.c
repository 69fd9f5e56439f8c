#include "cli/snapshot.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "cli/common/collect_types.h"
#include "cli/results.h"
#include "collect/control/control.h"
#include "collect/control/loan.h"
#include "collect/job/commands.h"
#include "collect/os/platform.h"
#include "store/trace/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#define WRITABLE_HINT "name a folder that you can write, and that has room, with -snapshot-dir DIR"

// One -command snapshot.
struct snapshot {
	const struct arguments *arguments;
	const struct result_folder *running;
	char *token, *origin;
	char *analysis; // as the collector answers
	struct result_folder folder;
	struct loan loan;
};

static void snapshot_deinit(struct snapshot *s)
{
	free(s->token);
	free(s->origin);
	free(s->analysis);
	result_folder_deinit(&s->folder);
	loan_deinit(&s->loan);
}

// The trace of the running result, or of one rank's part of it.
struct source {
	int fd;
	struct segments segments;
};

static void source_deinit(struct source *source)
{
	close_fd(&source->fd);
	segments_deinit(&source->segments);
}

// Whoever may not read the result may not read its snapshot either.
static struct error *open_source(const struct result_folder *folder, struct source *source)
{
	struct stat trace;
	source->fd = result_file_open(folder, RESULT_TRACE, O_RDONLY);
	if (source->fd < 0 || fstat(source->fd, &trace))
		return error_result_file(folder, RESULT_TRACE, errno);
	mode_t closed =
		(trace.st_mode & S_IRGRP ? 0 : S_IRWXG) | (trace.st_mode & S_IROTH ? 0 : S_IRWXO);
	umask(umask(0777) | closed);
	return segments_open(&source->segments, folder->fd, source->fd);
}

static struct error *copy_source(const struct snapshot *s, struct source *source, int copy_fd)
{
	struct trace_snapshot copy = {source->fd, &source->segments, s->token, s->origin};
	struct error *err = trace_snapshot_write(&copy, copy_fd);
	return err && !err->hint ? error_with_hint(err, WRITABLE_HINT) : err;
}

static char *pattern_of(const struct snapshot *s)
{
	scoped_free char *usual = xasprintf("%s-snapshot@@@", path_basename(s->origin));
	return result_pattern_for(s->arguments,
				  argument_text(s->arguments, OPTION_SNAPSHOT_DIR) ?: usual);
}

static const char *suffix_of(const struct snapshot *s)
{
	scoped_free char *name = xstrndup(s->analysis, strcspn(s->analysis, " "));
	const struct collect_type *type = NULL;
	error_free(collect_type_find(name, &type));
	return type ? type->suffix : "";
}

// The usual hints would speak of -r.
static struct error *explain_unclaimed(struct error *err)
{
	if (!err)
		return NULL;
	return error_with_hint(err, err->errnum == EEXIST
					    ? "remove it, name another with -snapshot-dir DIR, or "
					      "put @@@ in the name to have snapshots numbered"
					    : WRITABLE_HINT);
}

static struct error *copy_result(struct snapshot *s)
{
	// Segments are opened both before and after, since the oldest may be dropped in between.
	scoped(source) struct source source = {-1};
	int fd = -1;
	TRY(open_source(s->running, &source));
	TRY(control_call(s->running->path, CONTROL_SNAPSHOT, s->token, &fd));
	loan_receive(fd, &s->loan);
	TRY(control_await(s->running->path, fd, &s->analysis));
	TRY(segments_open(&source.segments, s->running->fd, source.fd));

	scoped_free char *pattern = pattern_of(s);
	TRY(explain_unclaimed(result_folder_create(pattern, suffix_of(s), &s->folder, &fd)));
	struct error *err = copy_source(s, &source, fd);
	if (err)
		error_free(result_folder_remove(&s->folder));
	return err;
}

static struct error *copy_part(struct snapshot *s, struct job_member member)
{
	scoped(result_folder) struct result_folder from = RESULT_FOLDER_INIT;
	scoped(source) struct source source = {-1};
	TRY(job_open_part(s->running, member.rank, &from));
	TRY(open_source(&from, &source));
	scoped_free char *pattern = s->folder.path ? xstrdup(s->folder.path) : pattern_of(s);
	result_folder_deinit(&s->folder);
	scoped(result_folder) struct result_folder to = RESULT_FOLDER_INIT;
	int fd = -1;
	TRY(explain_unclaimed(
		result_join_job(pattern, suffix_of(s), member, &s->folder, &to, &fd)));
	return copy_source(s, &source, fd);
}

// Ranks on other hosts hear no command, but what they have stored is at most a second old.
static struct error *copy_job(struct snapshot *s)
{
	TRY(job_send_command(s->running, CONTROL_SNAPSHOT, s->token, &s->analysis));
	scoped_vec struct rank_numbers ranks = {0};
	job_list_parts(s->running, &ranks);
	struct job_member member = {hash_u64((uint64_t)monotonic_ns()) + (uint64_t)getpid(),
				    .rank_count = job_rank_count(s->running)};
	vec_for_each(rank, &ranks) {
		member.rank = *rank;
		TRY(copy_part(s, member));
	}
	return NULL;
}

struct error *take_snapshot(const struct arguments *arguments, const struct result_folder *running,
			    char **answer)
{
	scoped(snapshot) struct snapshot s = {
		arguments, running, xasprintf("snapshot %d-%" PRIx64, getpid(), monotonic_ns()),
		path_resolve(running->path) ?: xstrdup(running->path),
		.folder = RESULT_FOLDER_INIT};
	raise_descriptor_limit();
	TRY(result_is_job(running) ? copy_job(&s) : copy_result(&s));

	struct finalize_options options = finalizing_of(arguments);
	options.module_fds = s.loan.module_fds.items;
	options.module_fd_count = s.loan.module_fds.count;
	options.roots = s.loan.roots;
	scoped(profile) struct profile profile = {0};
	TRY(finalize_result(&s.folder, &options, &profile));
	scoped_free char *quoted = shell_quote(s.folder.path);
	*answer =
		xasprintf("The snapshot has %.3f s, and the collection goes on. To read it: kelvin "
			  "-report summary -r %s",
			  (double)profile.elapsed_ns / NS_PER_SECOND, quoted);
	return NULL;
}
