#include "collect/record/sample_queue.h"

#include "base/macros.h"

#include <assert.h>

// The kind of an entry that only marks the end of a thread.
#define THREAD_END SAMPLE_KINDS
// By then the ledger has checked a sample against its clock, and taken back what it overstates.
#define WEIGHING_WAIT_NS (2 * SETTLING_PERIOD_NS)
// A sample was seen, so it keeps some weight.
#define MOST_REDUCTION 0.875

void sample_queue_deinit(struct sample_queue *queue)
{
	vec_for_each(entry, &queue->waiting)
		free(entry->frames);
	vec_deinit(&queue->waiting);
	map_deinit(&queue->last_stack_by_thread);
	vec_deinit(&queue->scalings);
	map_deinit(&queue->scaling_by_account);
}

// Records come a little out of order: from one CPU's ring after another's, or from one thread after
// another. Each keeps its own time, which decides its task, unless later ones have been written.
void sample_queue_push(struct sample_queue *queue, struct queued_sample entry)
{
	struct trace_sample *sample = &entry.sample;
	bool follows_its_thread = sample->kind == SAMPLE_REMAINDER || sample->kind == THREAD_END;
	sample->time_ns = MAX(sample->time_ns,
			      follows_its_thread ? queue->last_time_ns : queue->written_until_ns);
	queue->last_time_ns = MAX(queue->last_time_ns, sample->time_ns);
	size_t place = vec_push(&queue->waiting, entry);
	struct queued_sample *waiting = queue->waiting.items;
	for (; place && waiting[place - 1].sample.time_ns > sample->time_ns; place--)
		waiting[place] = waiting[place - 1];
	waiting[place] = entry;
}

void sample_queue_end_thread(struct sample_queue *queue, uint32_t thread)
{
	sample_queue_push(queue, (struct queued_sample){{.thread = thread, .kind = THREAD_END}});
}

void sample_queue_apply_scalings(struct sample_queue *queue)
{
	if (!queue->scalings.count)
		return;
	vec_for_each(entry, &queue->waiting) {
		uint32_t index = map_get(&queue->scaling_by_account, (uint64_t)entry->account);
		struct trace_sample *sample = &entry->sample;
		if (index == MAP_NONE || !sample_is_counted(sample->kind))
			continue;
		const struct scaling *scaling = &queue->scalings.items[index];
		if ((int64_t)sample->time_ns > scaling->after_ns &&
		    (int64_t)sample->time_ns <= scaling->until_ns)
			sample->weight_ns =
				(uint64_t)(scaling->factor * (double)sample->weight_ns + 0.5);
	}
	vec_for_each(scaling, &queue->scalings)
		map_remove(&queue->scaling_by_account, (uint64_t)scaling->account);
	queue->scalings.count = 0;
}

void sample_queue_scale(struct sample_queue *queue, struct scaling scaling)
{
	if (map_get(&queue->scaling_by_account, (uint64_t)scaling.account) != MAP_NONE)
		sample_queue_apply_scalings(queue);
	map_put(&queue->scaling_by_account, (uint64_t)scaling.account,
		(uint32_t)vec_push(&queue->scalings, scaling));
}

static bool is_of(const struct queued_sample *entry, pid_t account)
{
	return account ? entry->account == account : entry->account != 0;
}

// Takes a share of each placeholder, or of each other entry, from `first` on.
static int64_t reduce_from(struct sample_queue *queue, size_t first, pid_t account,
			   bool placeholders, double share)
{
	int64_t taken_ns = 0;
	for (size_t i = first; i < queue->waiting.count; i++) {
		struct queued_sample *entry = &queue->waiting.items[i];
		if (!is_of(entry, account) ||
		    (entry->sample.kind == SAMPLE_NOT_SAMPLED) != placeholders)
			continue;
		uint64_t cut_ns = (uint64_t)(share * (double)entry->sample.weight_ns);
		entry->sample.weight_ns -= cut_ns;
		taken_ns += (int64_t)cut_ns;
	}
	return taken_ns;
}

int64_t sample_queue_reduce(struct sample_queue *queue, pid_t account, int64_t amount_ns,
			    int64_t since_ns)
{
	sample_queue_apply_scalings(queue);
	int64_t unsampled_ns = 0, sampled_ns = 0, taken_ns = 0;
	// Reach back until the entries hold twice the amount, so that none loses over half.
	size_t first = queue->waiting.count;
	for (; first; first--) {
		const struct queued_sample *entry = &queue->waiting.items[first - 1];
		// What was booked at `since_ns` is dated just before it.
		if ((int64_t)entry->sample.time_ns < since_ns - 1 &&
		    unsampled_ns + sampled_ns >= 2 * amount_ns)
			break;
		if (!is_of(entry, account))
			continue;
		if (entry->sample.kind == SAMPLE_NOT_SAMPLED)
			unsampled_ns += (int64_t)entry->sample.weight_ns;
		else
			sampled_ns += (int64_t)entry->sample.weight_ns;
	}
	if (unsampled_ns)
		taken_ns = reduce_from(queue, first, account, true,
				       MIN((double)amount_ns / (double)unsampled_ns, 1.0));
	if (sampled_ns && amount_ns > unsampled_ns)
		taken_ns += reduce_from(queue, first, account, false,
					MIN((double)(amount_ns - unsampled_ns) / (double)sampled_ns,
					    MOST_REDUCTION));
	return taken_ns;
}

static void write_entry(struct sample_queue *queue, struct queued_sample *entry)
{
	struct trace_sample *sample = &entry->sample;
	assert(sample->time_ns >= queue->written_until_ns);
	queue->written_until_ns = sample->time_ns;
	if (sample->kind == THREAD_END) {
		map_remove(&queue->last_stack_by_thread, sample->thread);
		return;
	}
	if (sample->kind == SAMPLE_NOT_SAMPLED && !sample->weight_ns)
		return;
	if (sample_is_counted(sample->kind)) {
		queue->settle_stack(queue->context, entry);
		if (!sample->event)
			map_put(&queue->last_stack_by_thread, sample->thread, sample->stack);
		queue->written_samples++;
		queue->complete_samples += sample_is_complete(sample->kind);
	} else if (sample->kind == SAMPLE_REMAINDER) {
		sample->stack = map_get(&queue->last_stack_by_thread, sample->thread);
	}
	if (sample->event || !queue->drops_cpu_time)
		sink_write(queue->sink, &(struct trace_record){TRACE_SAMPLE, .sample = *sample});
	free(entry->frames);
}

static bool must_wait(const struct sample_queue *queue, const struct queued_sample *entry,
		      int64_t now_ns)
{
	int64_t age_ns = now_ns - (int64_t)entry->sample.time_ns;
	return age_ns < WEIGHING_WAIT_NS || queue->awaits_stack(queue->context, entry, age_ns);
}

void sample_queue_release(struct sample_queue *queue, int64_t now_ns, bool all)
{
	sample_queue_apply_scalings(queue);
	size_t done = 0;
	while (done < queue->waiting.count &&
	       (all || !must_wait(queue, &queue->waiting.items[done], now_ns)))
		write_entry(queue, &queue->waiting.items[done++]);
	vec_drop_front(&queue->waiting, done);
}
