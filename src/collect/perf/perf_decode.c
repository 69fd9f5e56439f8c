#include "collect/perf/perf_decode.h"

#include "base/clock.h"
#include "base/macros.h"

enum { WORD = sizeof(uint64_t) };
enum { READ_TIMES = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING };

static struct reader take_words(struct reader *in, uint64_t fields)
{
	return reader_slice(in, (uint64_t)__builtin_popcountll(fields) * WORD);
}

// For samples that do not carry one.
static uint64_t usual_period(const struct recorded_event *event)
{
	const struct perf_event_attr *attributes = &event->attributes;
	if (!attributes->freq)
		return attributes->sample_period;
	return recorded_event_is_clock(event) && attributes->sample_freq
		       ? NS_PER_SECOND / attributes->sample_freq
		       : 1;
}

static struct reader take_counters(struct reader *in, uint64_t format)
{
	size_t each =
		WORD *
		(1 + (size_t)__builtin_popcountll(format & (PERF_FORMAT_ID | READ_FORMAT_LOST)));
	if (!(format & PERF_FORMAT_GROUP))
		return reader_slice(in, each + (size_t)__builtin_popcountll(format & READ_TIMES) *
							WORD);
	uint64_t count = reader_le64(in);
	take_words(in, format & READ_TIMES);
	return read_array(in, count, each);
}

bool sample_next_counter(struct recorded_sample *sample, uint64_t *id, uint64_t *value)
{
	struct reader *in = &sample->counters;
	uint64_t format = sample->attributes->read_format;
	if (!in->left)
		return false;
	*value = reader_le64(in);
	take_words(in, format & PERF_FORMAT_GROUP ? 0 : format & READ_TIMES);
	*id = reader_le64(in);
	take_words(in, format & READ_FORMAT_LOST);
	return true;
}

static struct reader take_branches(struct reader *in, uint64_t format)
{
	uint64_t count = reader_le64(in);
	take_words(in, format & BRANCHES_HAVE_INDEX);
	struct reader branches = read_array(in, count, sizeof(struct perf_branch_entry));
	if (format & BRANCHES_HAVE_COUNTERS)
		read_array(in, count, WORD);
	return branches;
}

static void take_place(struct reader *in, uint64_t fields, struct recorded_sample *sample)
{
	take_words(in, fields & PERF_SAMPLE_IDENTIFIER);
	if (fields & PERF_SAMPLE_IP)
		sample->ip = reader_le64(in);
	if (fields & PERF_SAMPLE_TID) {
		sample->pid = reader_le32(in);
		sample->tid = reader_le32(in);
	}
	take_words(in, fields & (PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
				 PERF_SAMPLE_STREAM_ID));
	if (fields & PERF_SAMPLE_CPU)
		sample->cpu = (uint32_t)reader_le64(in);
}

static void take_user_state(struct reader *in, uint64_t fields, struct recorded_sample *sample)
{
	uint64_t abi = fields & PERF_SAMPLE_REGS_USER ? reader_le64(in) : 0;
	if (abi != PERF_SAMPLE_REGS_ABI_NONE)
		sample->registers = take_words(in, sample->attributes->sample_regs_user);
	sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
	if (fields & PERF_SAMPLE_STACK_USER) {
		struct reader copy = reader_slice(in, reader_le64(in));
		uint64_t filled = copy.left ? reader_le64(in) : 0;
		sample->stack = (struct bytes){copy.next, MIN(filled, copy.left)};
	}
}

bool sample_parse(const struct recorded_event *event, const struct raw_record *record,
		  struct recorded_sample *sample)
{
	const struct perf_event_attr *attributes = &event->attributes;
	uint64_t fields = attributes->sample_type;
	struct reader in = record_reader(record);
	*sample = (struct recorded_sample){attributes, record_mode(record), .pid = UNKNOWN_NUMBER,
					   .tid = UNKNOWN_NUMBER, .cpu = UNKNOWN_NUMBER};
	take_place(&in, fields, sample);
	sample->period = fields & PERF_SAMPLE_PERIOD ? reader_le64(&in) : usual_period(event);
	if (fields & PERF_SAMPLE_READ) {
		struct reader counters = take_counters(&in, attributes->read_format);
		if (attributes->read_format & PERF_FORMAT_ID)
			sample->counters = counters;
	}
	if (fields & PERF_SAMPLE_CALLCHAIN)
		sample->chain = read_array(&in, reader_le64(&in), WORD);
	if (fields & PERF_SAMPLE_RAW)
		reader_take(&in, reader_le32(&in));
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		sample->branches = take_branches(&in, attributes->branch_sample_type);
	take_user_state(&in, fields, sample);
	return !in.overrun;
}
