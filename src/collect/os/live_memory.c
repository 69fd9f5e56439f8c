#include "collect/os/live_memory.h"

#include "base/macros.h"
#include "base/memory.h"

enum { PAGE_BYTES = 4096, FIRST_WINDOW_BYTES = 2 * PAGE_BYTES, MOST_WINDOW_BYTES = 128 << 10 };

void live_memory_deinit(struct live_memory *live)
{
	buffer_deinit(&live->window);
}

void live_memory_touch(struct live_memory *live, pid_t tid, uint64_t address, size_t size)
{
	live->window.size = 0;
	read_memory_of(tid, address, buffer_reserve(&live->window, size), size);
}

static bool read_window(const struct live_memory *live, uint64_t address, int64_t word_bytes,
			uint64_t *word)
{
	struct stack_memory window = {live->start, {live->window.data, live->window.size}};
	return stack_read(&window, address, word_bytes, word);
}

static bool read_live(void *context, uint64_t address, int64_t word_bytes, uint64_t *word)
{
	struct live_memory *live = context;
	if (read_window(live, address, word_bytes, word))
		return true;
	size_t size =
		CLAMP(2 * live->window.size, (size_t)FIRST_WINDOW_BYTES, (size_t)MOST_WINDOW_BYTES);
	// A frame's registers are saved just below its return address, which is read first.
	live->start = MAX(address - address % PAGE_BYTES, address - 128);
	live->window.size = 0;
	live->window.size =
		read_memory_of(live->tid, live->start, buffer_reserve(&live->window, size), size);
	return read_window(live, address, word_bytes, word);
}

struct stack_memory live_memory_view(struct live_memory *live, pid_t tid)
{
	live->tid = tid;
	live->window.size = 0;
	return (struct stack_memory){.read_beyond = read_live, .context = live};
}
