#include "language/jit/jit_file.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"

static void note_growth(struct jit_file *file, const struct stat *status, int64_t now_ns)
{
	if ((uint64_t)status->st_size != file->end) {
		file->begin = file->end;
		file->end = (uint64_t)status->st_size;
		file->after_ns = file->checked_ns;
		file->until_ns = MAX(file->after_ns, MIN(jit_modified_ns(status), now_ns));
	}
	file->checked_ns = now_ns;
}

// Returns what is left of `allowance`.
static uint64_t consume_known(struct jit_file *file, uint64_t allowance, jit_file_consumer *consume,
			      void *context)
{
	while (file->offset < file->end && allowance) {
		uint64_t before = file->offset;
		size_t size = MIN(file->end - before, JIT_FILE_WINDOW);
		scoped_free uint8_t *window = xmalloc(size);
		if (read_at(file->fd, window, size, before))
			consume(context, (struct bytes){window, size});
		if (file->offset == before)
			break;
		allowance -= MIN(allowance, size);
	}
	return allowance;
}

void jit_file_read(struct jit_file *file, const struct stat *status, int64_t now_ns,
		   uint64_t most_bytes, jit_file_consumer *consume, void *context)
{
	// What an earlier call had to leave goes first, so that it keeps its times.
	most_bytes = consume_known(file, most_bytes, consume, context);
	if (!most_bytes)
		return;
	note_growth(file, status, now_ns);
	consume_known(file, most_bytes, consume, context);
}

int64_t jit_file_written_ns(const struct jit_file *file, uint64_t offset)
{
	if (offset >= file->end)
		return file->until_ns;
	if (offset <= file->begin)
		return file->after_ns;
	double share = (double)(offset - file->begin) / (double)(file->end - file->begin);
	return file->after_ns + (int64_t)(share * (double)(file->until_ns - file->after_ns));
}
