#include "growth.h"

#include "base/clock.h"
#include "base/macros.h"
#include "collect/record/recorder.h"

#include <unistd.h>

const struct trace_layout growth_layout = {
	TRACE_MOST_KINDS - 2,
	{
		TRACE_COLUMN(TRACE_DELTA, struct growth_record, time_ns),
		TRACE_COLUMN(TRACE_NUMBER, struct growth_record, gained_bytes),
		TRACE_COLUMN(TRACE_NUMBER, struct growth_record, released_bytes),
		TRACE_COLUMN(TRACE_NUMBER, struct growth_record, thread),
		TRACE_COLUMN(TRACE_NUMBER, struct growth_record, stack),
		TRACE_ENUM_COLUMN(MEMORY_AREAS, struct growth_record, area),
	}};

static void look_at(struct recorder *recorder, struct live_thread *thread, int64_t now_ns)
{
	char text[256], *next = text;
	if (!procfs_read(thread->tid, thread->tid, "statm", text, sizeof(text)))
		return;
	uint64_t sizes[3]; // all, resident, and resident with a file
	for (size_t i = 0; i < COUNT_OF(sizes); i++)
		sizes[i] = strtoull(next, &next, 10) * (uint64_t)getpagesize();
	const uint64_t now[MEMORY_AREAS] = {sizes[1] - sizes[2], sizes[2]};
	void **own = &thread->analyses[COLLECTED_growth];
	uint64_t *before = *own = *own ?: xcalloc(MEMORY_AREAS, sizeof(*before));
	for (uint32_t area = 0; area < MEMORY_AREAS; area++) {
		uint64_t kept = MIN(before[area], now[area]);
		if (now[area] != before[area])
			trace_write_own(recorder->trace, &growth_layout,
					&(struct growth_record){(uint64_t)now_ns, now[area] - kept,
								before[area] - kept,
								thread->account.id, STACK_UNKNOWN,
								area});
		before[area] = now[area];
	}
}

static int64_t tick(void *state, int64_t now_ns)
{
	struct recorder *recorder = state;
	vec_for_each(thread, &recorder->tasks.threads) {
		if ((*thread)->tid == (*thread)->process->account.pid)
			look_at(recorder, *thread, now_ns);
	}
	return 10 * NS_PER_MS;
}

static void flush(void *state, int64_t now_ns)
{
	tick(state, now_ns);
}

static void *open_growth(struct recorder *recorder)
{
	return recorder;
}

const struct analysis_collection growth_collection = {
	.types = (const struct collect_type[]){{"growth", "gr", "How resident memory grows.",
						.analyses[COLLECTED_growth] = true},
					       {0}},
	.open = open_growth,
	.observer = &(const struct observer){.tick = tick, .flush = flush},
};
