#include "store/trace/segments.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/result_files.h"
#include "base/sort.h"
#include "store/trace/format.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

enum { HEADER_BYTES = sizeof(struct trace_header) };

void segments_deinit(struct segments *segments)
{
	vec_for_each(segment, segments)
		close(segment->fd);
	vec_deinit(segments);
}

static char *name_of(uint64_t number)
{
	return xasprintf(RESULT_SEGMENT_PREFIX "%06" PRIu64, number);
}

static bool is_named(int folder_fd, const char *name, int fd)
{
	struct stat named, opened;
	return !fstatat(folder_fd, name, &named, AT_SYMLINK_NOFOLLOW) && !fstat(fd, &opened) &&
	       file_is_same(&named, &opened);
}

// It has the trace's owner and mode. A result that is being removed must gain no files.
static int create_file(int folder_fd, int trace_fd, uint64_t number)
{
	struct stat trace;
	if (!is_named(folder_fd, RESULT_TRACE, trace_fd) || fstat(trace_fd, &trace))
		return memfd_create("segment", MFD_CLOEXEC);
	scoped_free char *name = name_of(number);
	int fd = openat(folder_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return errno == ENOENT ? memfd_create("segment", MFD_CLOEXEC) : -1;
	(void)!fchown(fd, trace.st_uid, trace.st_gid);
	fchmod(fd, trace.st_mode & 0666);
	return fd;
}

static void drop_oldest(struct segments *segments, int folder_fd)
{
	scoped_free char *name = name_of(segments->items[0].number);
	if (is_named(folder_fd, name, segments->items[0].fd))
		unlinkat(folder_fd, name, 0);
	close(segments->items[0].fd);
	vec_drop_front(segments, 1);
}

int segments_begin(struct segments *segments, const struct trace_ring *ring, int trace_fd,
		   uint64_t time_ns)
{
	while (segments->count > 1 &&
	       segments->items[1].begin_ns + (uint64_t)ring->window_ns <= time_ns)
		drop_oldest(segments, ring->folder_fd);
	uint64_t number = segments->next_number++;
	int fd = create_file(ring->folder_fd, trace_fd, number);
	if (fd < 0)
		return errno;
	vec_push(segments, (struct segment){number, fd, time_ns});
	struct trace_header header = {TRACE_MAGIC, TRACE_RING_VERSION, 0};
	return segments_append(segments, ring, &header, sizeof(header));
}

void segments_drop_all(struct segments *segments, const struct trace_ring *ring)
{
	while (segments->count)
		drop_oldest(segments, ring->folder_fd);
	// A reader that has opened them must not take the next for their sequel.
	segments->next_number++;
}

int segments_append(struct segments *segments, const struct trace_ring *ring, const void *block,
		    size_t size)
{
	uint64_t bytes = size;
	vec_for_each(segment, segments)
		bytes += segment->bytes;
	// The newest is of no use until it has restated what the one before it defined.
	while (ring->most_bytes && bytes > ring->most_bytes && segments->count > 2) {
		bytes -= segments->items[0].bytes;
		drop_oldest(segments, ring->folder_fd);
	}
	vec_last(segments).bytes += size;
	return write_all(vec_last(segments).fd, block, size);
}

void segments_join(struct segments *segments, const struct trace_ring *ring, int trace_fd)
{
	vec_for_each(segment, segments) {
		if (copy_range(segment->fd, HEADER_BYTES, UINT64_MAX, trace_fd)) {
			(void)!ftruncate(trace_fd, HEADER_BYTES);
			return;
		}
	}
	segments_drop_all(segments, ring);
}

static uint64_t bytes_of_blocks(int fd)
{
	struct stat file;
	return fstat(fd, &file) ? 0 : (uint64_t)MAX(file.st_size - HEADER_BYTES, 0);
}

static struct error *open_if_new(struct segments *segments, int folder_fd, const char *name)
{
	uint64_t number;
	if (!starts_with(name, RESULT_SEGMENT_PREFIX) ||
	    !parse_unsigned(name + strlen(RESULT_SEGMENT_PREFIX), &number))
		return NULL;
	vec_for_each(segment, segments) {
		if (segment->number == number)
			return NULL;
	}
	scoped_fd int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat file;
	if (fd < 0 && errno == ENOENT) // it has just been dropped
		return NULL;
	if (fd < 0 && errno != ELOOP)
		return error_with_hint(error_from_errno(errno, "cannot read %s", name),
				       "run this as the result's owner, or as root");
	if (fd < 0 || fstat(fd, &file) || !S_ISREG(file.st_mode))
		return error_with_hint(
			error_new("%s is not a regular file", name),
			"Kelvin follows no links inside a result; put the file itself there");
	vec_push(segments, (struct segment){number, take_fd(&fd)});
	return NULL;
}

ORDER_BY(compare_segments, struct segment, number)

struct error *segments_open(struct segments *segments, int folder_fd, int trace_fd)
{
	scoped(strings) struct strings names = list_folder_at(folder_fd, ".");
	vec_for_each(name, &names)
		TRY(open_if_new(segments, folder_fd, *name));
	vec_sort(segments, compare_segments);
	// Each goes on from the one before it, so none before a gap is of use.
	size_t first = 0;
	for (size_t i = 1; i < segments->count; i++)
		first = segments->items[i].number == segments->items[i - 1].number + 1 ? first : i;
	uint64_t bytes = 0;
	for (size_t i = first; i < segments->count; i++)
		bytes += bytes_of_blocks(segments->items[i].fd);
	// A collector that is killed while it joins them leaves a part of one or the other.
	first = bytes_of_blocks(trace_fd) >= bytes ? segments->count : first;
	for (size_t i = 0; i < first; i++)
		close(segments->items[i].fd);
	vec_drop_front(segments, first);
	return NULL;
}
