#include "store/trace/snapshot.h"

#include "base/cleanup.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "store/trace/format.h"
#include "store/trace/writer.h"

struct search {
	const char *token;
	uint64_t end_ns;
	bool is_found;
};

static struct error *look_for_token(void *context, const struct trace_record *record)
{
	struct search *search = context;
	if (record->kind != TRACE_STATE)
		return NULL;
	search->end_ns = MAX(search->end_ns, record->state.time_ns);
	search->is_found =
		record->state.change == TRACE_ALIVE && !strcmp(record->state.text, search->token);
	return search->is_found ? error_new("read far enough") : NULL;
}

static struct error *copy_blocks(struct search *search, int fd, struct trace_writer *copy)
{
	struct trace_health health;
	scoped_error struct error *err = trace_read(fd, NULL, look_for_token, search, &health);
	if (err && !search->is_found)
		return take_pointer(&err);
	trace_writer_copy(copy, fd, sizeof(struct trace_header), health.reached_bytes);
	return NULL;
}

struct error *trace_snapshot_write(const struct trace_snapshot *snapshot, int copy_fd)
{
	struct trace_writer *copy;
	TRY(trace_writer_open(copy_fd, &copy));
	trace_writer_set_version(copy, trace_version(snapshot->fd) ?: TRACE_VERSION);
	struct search search = {snapshot->token};
	const struct segments *segments = snapshot->segments;
	struct error *err = segments->count ? NULL : copy_blocks(&search, snapshot->fd, copy);
	for (size_t i = 0; i < segments->count && !err && !search.is_found; i++)
		err = copy_blocks(&search, segments->items[i].fd, copy);
	trace_write_info(copy, INFO_SNAPSHOT_OF, "%s", snapshot->origin);
	trace_write(copy,
		    &(struct trace_record){TRACE_STATE, .state = {search.end_ns, TRACE_ENDED}});
	scoped_error struct error *unwritten = trace_writer_close(copy);
	return err ?: take_pointer(&unwritten);
}
