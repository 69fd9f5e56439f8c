#include "collect/import/facts.h"

#include "base/file.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "base/text.h"

#include <inttypes.h>

enum { MOST_TEXT_BYTES = 256, MOST_COMMAND_BYTES = 1 << 16, ID_FIELD_BYTES = 24 };

void recorded_facts_deinit(struct recorded_facts *facts)
{
	for (size_t i = 0; i < COUNT_OF(facts->texts); i++)
		free(facts->texts[i]);
	intern_pool_deinit(&facts->paths);
	vec_deinit(&facts->ids);
}

static uint32_t number_path(struct recorded_facts *facts, const char *path)
{
	uint32_t number = intern_bytes(&facts->paths, path, strlen(path));
	vec_resize(&facts->ids, facts->paths.entries.count);
	return number;
}

struct recorded_id recorded_facts_build_id(struct recorded_facts *facts, const char *path)
{
	uint32_t number = number_path(facts, path);
	return facts->ids.items[number];
}

// Before Linux 5.10, a shorter id was filled up with zeros.
static uint8_t size_without_padding(const uint8_t *id)
{
	uint8_t size = RECORDED_BUILD_ID_BYTES;
	while (size && memcmp(id + size - sizeof(uint32_t), &(uint32_t){0}, sizeof(uint32_t)) == 0)
		size -= sizeof(uint32_t);
	return size;
}

void recorded_facts_take_build_id(struct recorded_facts *facts, const struct perf_record *record,
				  bool is_in_stream)
{
	struct reader in = record_reader(record);
	reader_le32(&in);
	const uint8_t *field = reader_take(&in, ID_FIELD_BYTES);
	const char *path = reader_string(&in);
	unsigned mode = record_mode(record);
	if (in.overrun || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER)
		return;
	struct recorded_id id = {record->misc & MISC_BUILD_ID_HAS_SIZE
					 ? MIN(field[sizeof(id.bytes)], sizeof(id.bytes))
					 : size_without_padding(field)};
	memcpy(id.bytes, field, id.size);
	// Where perf has found the kernel's file, it gives that name.
	if (mode == PERF_RECORD_MISC_KERNEL && path_has_name_start(path, "vmlinux"))
		path = KERNEL_NAME;
	size_t known = facts->ids.count;
	uint32_t number = number_path(facts, path);
	bool is_ambiguous = !is_in_stream && number < known &&
			    memcmp(&facts->ids.items[number], &id, sizeof(id)) != 0;
	facts->ids.items[number] = is_ambiguous ? (struct recorded_id){0} : id;
}

static void take_build_ids(struct recorded_facts *facts, struct reader in)
{
	while (in.left) {
		struct perf_record record = read_perf_record(&in);
		if (!in.overrun)
			recorded_facts_take_build_id(facts, &record, false);
	}
}

static void take_command_line(struct recorded_facts *facts, struct reader in)
{
	scoped_vec VEC(const char *) words = {0};
	size_t bytes = 0;
	for (uint32_t left = reader_le32(&in); left && in.left; left--) {
		const char *word = read_counted_string(&in);
		if ((bytes += strlen(word) + 1) > MOST_COMMAND_BYTES)
			break;
		vec_push(&words, word);
	}
	vec_push(&words, NULL);
	free(facts->texts[FEATURE_COMMAND_LINE]);
	facts->texts[FEATURE_COMMAND_LINE] = shell_join(words.items);
}

bool recorded_facts_want(uint64_t feature)
{
	return (feature >= FEATURE_BUILD_IDS && feature <= FEATURE_COMMAND_LINE) ||
	       feature == FEATURE_CLOCK;
}

void recorded_facts_take(struct recorded_facts *facts, uint64_t feature, struct reader in)
{
	if ((feature >= FEATURE_HOST && feature <= FEATURE_MACHINE) ||
	    feature == FEATURE_CPU_NAME) {
		const char *value = read_counted_string(&in);
		free(facts->texts[feature]);
		facts->texts[feature] = *value ? xstrndup(value, MOST_TEXT_BYTES) : NULL;
	} else if (feature == FEATURE_BUILD_IDS) {
		take_build_ids(facts, in);
	} else if (feature == FEATURE_COMMAND_LINE) {
		take_command_line(facts, in);
	} else if (feature == FEATURE_CPU_COUNT) {
		reader_le32(&in); // those that are offline too
		facts->cpu_count = reader_le32(&in);
	} else if (feature == FEATURE_CLOCK) {
		reader_le64(&in); // a version, and which clock it is
		facts->wall_ns = reader_le64(&in);
		facts->clock_ns = reader_le64(&in);
	}
}

static void write_text(struct trace_writer *trace, const char *key, const char *prefix,
		       const char *text)
{
	if (text)
		trace_write_info(trace, key, "%s%s", prefix, text);
}

void recorded_facts_write(const struct recorded_facts *facts, uint64_t start_ns,
			  struct trace_writer *trace)
{
	write_text(trace, INFO_COLLECTOR_TYPE, "Imported from perf ",
		   facts->texts[FEATURE_VERSION]);
	write_text(trace, INFO_HOST, "", facts->texts[FEATURE_HOST]);
	write_text(trace, INFO_SYSTEM, "Linux ", facts->texts[FEATURE_RELEASE]);
	write_text(trace, INFO_MACHINE, "", facts->texts[FEATURE_MACHINE]);
	write_text(trace, INFO_CPU_NAME, "", facts->texts[FEATURE_CPU_NAME]);
	write_text(trace, INFO_COMMAND_LINE, "", facts->texts[FEATURE_COMMAND_LINE]);
	if (facts->cpu_count)
		trace_write_info(trace, INFO_CPU_COUNT, "%" PRIu32, facts->cpu_count);
	if (facts->wall_ns && start_ns)
		trace_write_info(trace, INFO_START_UNIX_NS, "%" PRIu64,
				 facts->wall_ns + start_ns - facts->clock_ns);
}
