#include "collect/perf/perf_decode.h"

#include "base/clock.h"
#include "base/macros.h"

#include <elf.h>
#include <sys/sysmacros.h>

enum { WORD = sizeof(uint64_t), NO_REGISTER = UINT8_MAX };
enum { READ_TIMES = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING };

static struct reader take_words(struct reader *in, uint64_t fields)
{
	return reader_slice(in, (uint64_t)__builtin_popcountll(fields) * WORD);
}

static uint64_t first_word_if(struct reader *in, bool is_there, uint64_t otherwise)
{
	return is_there ? reader_le64(in) : otherwise;
}

static uint64_t last_word_if(struct reader *in, bool is_there, uint64_t otherwise)
{
	if (!is_there)
		return otherwise;
	uint64_t word = 0;
	if (in->left >= WORD)
		memcpy(&word, in->next + (in->left -= WORD), WORD);
	return word;
}

// A sample's address lies amid its stamp.
static struct perf_stamp take_leading_stamp(struct reader *in, uint64_t fields, uint64_t *ip)
{
	uint64_t identifier = first_word_if(in, fields & PERF_SAMPLE_IDENTIFIER, 0);
	*ip = first_word_if(in, fields & PERF_SAMPLE_IP, 0);
	uint64_t ids = first_word_if(in, fields & PERF_SAMPLE_TID, UINT64_MAX);
	uint64_t time_ns = first_word_if(in, fields & PERF_SAMPLE_TIME, 0);
	first_word_if(in, fields & PERF_SAMPLE_ADDR, 0);
	uint64_t id = first_word_if(in, fields & PERF_SAMPLE_ID, 0);
	first_word_if(in, fields & PERF_SAMPLE_STREAM_ID, 0);
	uint64_t cpu = first_word_if(in, fields & PERF_SAMPLE_CPU, UNKNOWN_NUMBER);
	return (struct perf_stamp){(uint32_t)ids, ids >> 32, (uint32_t)cpu, time_ns,
				   identifier ?: id};
}

// What comes before it has no fixed size, so it is read from the end.
static struct perf_stamp take_trailing_stamp(struct reader *in, uint64_t fields)
{
	uint64_t identifier = last_word_if(in, fields & PERF_SAMPLE_IDENTIFIER, 0);
	uint64_t cpu = last_word_if(in, fields & PERF_SAMPLE_CPU, UNKNOWN_NUMBER);
	last_word_if(in, fields & PERF_SAMPLE_STREAM_ID, 0);
	uint64_t id = last_word_if(in, fields & PERF_SAMPLE_ID, 0);
	uint64_t time_ns = last_word_if(in, fields & PERF_SAMPLE_TIME, 0);
	uint64_t ids = last_word_if(in, fields & PERF_SAMPLE_TID, UINT64_MAX);
	return (struct perf_stamp){(uint32_t)ids, ids >> 32, (uint32_t)cpu, time_ns,
				   identifier ?: id};
}

struct perf_stamp perf_decode_stamp(const struct perf_event_attr *attributes,
				    const struct perf_record *record)
{
	struct reader in = record_reader(record);
	if (record->type == PERF_RECORD_SAMPLE)
		return take_leading_stamp(&in, attributes->sample_type, &(uint64_t){0});
	return take_trailing_stamp(&in, attributes->sample_id_all ? attributes->sample_type : 0);
}

bool perf_event_is_clock(const struct perf_event_attr *attributes)
{
	return attributes->type == PERF_TYPE_SOFTWARE &&
	       (attributes->config == PERF_COUNT_SW_CPU_CLOCK ||
		attributes->config == PERF_COUNT_SW_TASK_CLOCK);
}

// For samples that do not carry one.
static uint64_t usual_period(const struct perf_event_attr *attributes)
{
	if (!attributes->freq)
		return attributes->sample_period;
	return perf_event_is_clock(attributes) && attributes->sample_freq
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

bool perf_sample_next_counter(struct perf_sample *sample, uint64_t *id, uint64_t *value)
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

static void take_user_state(struct reader *in, uint64_t fields, struct perf_sample *sample)
{
	uint64_t abi = fields & PERF_SAMPLE_REGS_USER ? reader_le64(in) : 0;
	if (abi != PERF_SAMPLE_REGS_ABI_NONE)
		sample->registers = take_words(in, sample->attributes->sample_regs_user);
	sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
	if (fields & PERF_SAMPLE_STACK_USER) {
		// The copy always has its full size, and the word after it says how much is stack.
		struct reader copy = reader_slice(in, reader_le64(in));
		uint64_t filled = copy.left ? reader_le64(in) : 0;
		sample->stack = (struct bytes){copy.next, MIN(filled, copy.left)};
	}
}

bool perf_decode_sample(const struct perf_event_attr *attributes, const struct perf_record *record,
			struct perf_sample *sample)
{
	uint64_t fields = attributes->sample_type;
	struct reader in = record_reader(record);
	*sample = (struct perf_sample){attributes, record_mode(record)};
	sample->stamp = take_leading_stamp(&in, fields, &sample->ip);
	sample->period = fields & PERF_SAMPLE_PERIOD ? reader_le64(&in) : usual_period(attributes);
	if (fields & PERF_SAMPLE_READ) {
		struct reader counters = take_counters(&in, attributes->read_format);
		// Without ids, nothing tells whose counts they are.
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

struct reader perf_sample_chain(const struct perf_sample *sample, uint64_t marker)
{
	struct reader chain = sample->chain;
	while (chain.left && reader_le64(&chain) != marker)
		continue;
	size_t count = 0;
	for (struct reader rest = chain; rest.left && reader_le64(&rest) < PERF_CONTEXT_MAX;)
		count++;
	return reader_slice(&chain, count * WORD);
}

// From perf's number of a register.
static unsigned dwarf_number(const struct unwind_arch *arch, unsigned number)
{
	// ax, bx, cx, dx, si, di, bp, sp and ip; then the flags and segments; then r8 to r15.
	static const uint8_t x86_first[] = {0, 3, 2, 1, 4, 5, 6, 7, 16};
	if (arch->machine == EM_AARCH64)
		return number;
	if (number < COUNT_OF(x86_first))
		return x86_first[number];
	return number >= 16 && number < 24 ? number - 8 : NO_REGISTER;
}

// On both kinds of CPU, the general registers are those that DWARF numbers up to the pc.
uint64_t perf_unwinding_registers(const struct unwind_arch *arch)
{
	uint64_t mask = 0;
	for (unsigned number = 0; number < 64; number++)
		mask |= (uint64_t)(dwarf_number(arch, number) <= arch->pc) << number;
	return mask;
}

void perf_sample_registers(const struct perf_sample *sample, const struct unwind_arch *arch,
			   struct unwind_regs *regs)
{
	struct reader in = sample->registers;
	regs->is_32_bit = sample->is_32_bit;
	for (uint64_t left = sample->attributes->sample_regs_user; left && in.left;
	     left &= left - 1) {
		unsigned number = dwarf_number(arch, (unsigned)__builtin_ctzll(left));
		uint64_t value = reader_le64(&in);
		if (number < UNWIND_REGISTERS)
			regs_set(regs, number, value);
	}
}

static void read_identity(struct reader *in, bool is_build_id, struct perf_mapping *mapping)
{
	if (is_build_id) {
		uint8_t size = (uint8_t)reader_le32(in);
		const uint8_t *id = reader_take(in, sizeof(mapping->id.bytes));
		if (id && size <= sizeof(mapping->id.bytes))
			memcpy(mapping->id.bytes, id, mapping->id.size = size);
		return;
	}
	uint32_t major = reader_le32(in), minor = reader_le32(in);
	mapping->inode.device = makedev(major, minor);
	mapping->inode.inode = reader_le64(in);
	mapping->inode.generation = reader_le64(in);
}

bool perf_decode_mapping(const struct perf_record *record, struct perf_mapping *mapping)
{
	struct reader in = record_reader(record);
	*mapping = (struct perf_mapping){.pid = reader_le32(&in)};
	mapping->tid = reader_le32(&in);
	mapping->start = reader_le64(&in);
	if (__builtin_add_overflow(mapping->start, reader_le64(&in), &mapping->end))
		mapping->end = UINT64_MAX;
	mapping->offset = reader_le64(&in);
	if (record->type == PERF_RECORD_MMAP2) {
		read_identity(&in, record->misc & MISC_MAPPING_HAS_BUILD_ID, mapping);
		reader_le64(&in); // its protection and flags
	}
	mapping->path = reader_string(&in);
	return !in.overrun && !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
}

bool perf_decode_task(const struct perf_record *record, struct perf_task *task)
{
	struct reader in = record_reader(record);
	*task = (struct perf_task){.pid = reader_le32(&in)};
	if (record->type == PERF_RECORD_COMM) {
		task->tid = reader_le32(&in);
		task->name = reader_string(&in);
	} else {
		task->parent_pid = reader_le32(&in);
		task->tid = reader_le32(&in);
		task->parent_tid = reader_le32(&in);
		task->time_ns = reader_le64(&in);
	}
	return !in.overrun;
}

uint64_t perf_decode_loss(const struct perf_record *record)
{
	struct reader in = record_reader(record);
	first_word_if(&in, record->type == PERF_RECORD_LOST, 0); // the event's id
	return reader_le64(&in);
}
