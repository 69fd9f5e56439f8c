#include "analysis/calls/collect/tally.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>

// Years of calls on all CPUs.
#define MOST_CALLS (UINT64_C(1) << 60)

static void write_count(const struct call_tally *tally, uint64_t offset, uint64_t count,
			const char *why_not)
{
	struct trace_call_count record = {tally->process, tally->module, offset, count, why_not};
	trace_write(tally->trace, &(struct trace_record){TRACE_CALL_COUNT, .call_count = record});
}

void call_tally_init(struct call_tally *tally, struct trace_writer *trace, const struct plan *plan,
		     uint32_t process, uint32_t module)
{
	*tally = (struct call_tally){trace, plan, process, module,
				     .totals = xcalloc(plan->offsets.count + 1, sizeof(uint64_t))};
	vec_for_each(refusal, &plan->refusals)
		write_count(tally, refusal->offset, 0, refusal->why);
	// Any record shows that the module is counted, even if nothing in it is ever called.
	if (plan->offsets.count)
		write_count(tally, plan->offsets.items[0], 0, "");
}

static void counters_deinit(struct counters *counters)
{
	close(counters->fd);
	free(counters->seen);
}

void call_tally_deinit(struct call_tally *tally)
{
	vec_for_each(counters, &tally->live)
		counters_deinit(counters);
	vec_deinit(&tally->live);
	free(tally->totals);
}

void call_tally_add(struct call_tally *tally, int fd)
{
	if (tally->is_spoiled)
		close(fd);
	else
		vec_push(&tally->live, (struct counters){fd, xcalloc(tally->plan->offsets.count + 1,
								     sizeof(uint64_t))});
}

// A page that was never touched is a hole, and is not read.
static bool sum_shards(int fd, off_t start, off_t end, uint64_t sums[COUNTERS_PER_PAGE])
{
	uint64_t page[COUNTERS_PER_PAGE];
	for (off_t at = start; (at = lseek(fd, at, SEEK_DATA)) >= start && at < end &&
			       read_at(fd, page, sizeof(page), (uint64_t)at);
	     at += sizeof(page)) {
		for (size_t i = 0; i < COUNTERS_PER_PAGE; i++) {
			if (page[i] > MOST_CALLS - sums[i])
				return false;
			sums[i] += page[i];
		}
	}
	return true;
}

// Only a memory file has seals, and reading one never blocks.
static bool is_counter_file(int fd, const struct plan *plan)
{
	struct stat status;
	return fcntl(fd, F_GET_SEALS) >= 0 && fstat(fd, &status) == 0 &&
	       status.st_size == plan->header.counter_bytes;
}

static bool read_counters(struct call_tally *tally, struct counters *counters)
{
	const struct plan *plan = tally->plan;
	off_t block_bytes = (off_t)plan->header.shard_count * COUNTER_PAGE_BYTES, start = 0;
	for (size_t first = 0; first < plan->offsets.count;
	     first += COUNTERS_PER_PAGE, start += block_bytes) {
		uint64_t sums[COUNTERS_PER_PAGE] = {0};
		if (!sum_shards(counters->fd, start, start + block_bytes, sums))
			return false;
		for (size_t i = first; i < first + COUNTERS_PER_PAGE; i++) {
			uint64_t sum = sums[i - first];
			// Spare counters stay 0. A copy that races with a carry is at most doubled.
			if (i >= plan->offsets.count ? sum != 0 : sum < counters->seen[i] / 2)
				return false;
			if (!sum || sum <= counters->seen[i])
				continue;
			tally->totals[i] += sum - counters->seen[i];
			counters->seen[i] = sum;
			write_count(tally, plan->offsets.items[i], tally->totals[i], "");
		}
	}
	return true;
}

bool call_tally_read(struct call_tally *tally)
{
	size_t kept = 0;
	bool is_intact = true;
	vec_for_each(counters, &tally->live) {
		is_intact = is_intact && is_counter_file(counters->fd, tally->plan);
		// The kernel refuses this seal as long as any process has a writable mapping.
		bool is_final = is_intact && fcntl(counters->fd, F_ADD_SEALS, F_SEAL_WRITE) == 0;
		is_intact = is_intact && read_counters(tally, counters);
		if (is_final)
			counters_deinit(counters);
		else
			tally->live.items[kept++] = *counters;
	}
	tally->live.count = kept;
	return is_intact;
}

void call_tally_spoil(struct call_tally *tally, const char *why)
{
	vec_for_each(counters, &tally->live)
		counters_deinit(counters);
	tally->live.count = 0;
	tally->is_spoiled = true;
	vec_for_each(offset, &tally->plan->offsets)
		write_count(tally, *offset, 0, why);
}
