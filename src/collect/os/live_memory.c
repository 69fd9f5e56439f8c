#include "collect/os/live_memory.h"

#include "base/macros.h"
#include "base/memory.h"

enum { PAGE_BYTES = 4096, FIRST_WINDOW_BYTES = 2 * PAGE_BYTES, MOST_WINDOW_BYTES = 128 << 10 };

void live_memory_deinit(struct live_memory *live)
{
	buffer_deinit(&live->bytes);
}

static void move_window(struct live_memory *live, pid_t tid, uint64_t address, size_t size)
{
	uint8_t *bytes = buffer_reserve(&live->bytes, size);
	live->window =
		(struct stack_memory){address, {bytes, read_memory_of(tid, address, bytes, size)}};
}

void live_memory_touch(struct live_memory *live, pid_t tid, uint64_t address, size_t size)
{
	move_window(live, tid, address, size);
	live->window.copy.size = 0;
}

static bool read_live(void *context, uint64_t address, int64_t word_bytes, uint64_t *word)
{
	struct live_memory *live = context;
	if (stack_read(&live->window, address, word_bytes, word))
		return true;
	size_t size = CLAMP(2 * live->window.copy.size, (size_t)FIRST_WINDOW_BYTES,
			    (size_t)MOST_WINDOW_BYTES);
	// A frame's registers are saved just below its return address, which is read first.
	move_window(live, live->tid, MAX(address - address % PAGE_BYTES, address - 128), size);
	return stack_read(&live->window, address, word_bytes, word);
}

struct stack_memory live_memory_view(struct live_memory *live, pid_t tid)
{
	live->tid = tid;
	live->window.copy.size = 0;
	return (struct stack_memory){
		.read_beyond = read_live, .context = live, .window = &live->window};
}
