// pprof's profile.proto, gzipped. An inlined call is a location of its own, and contexts are
// labels.
#include "base/cleanup.h"
#include "base/text.h"
#include "present/export/code_lines.h"
#include "present/export/export.h"

#include <libdeflate.h>

// The numbers of each message's fields.
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME_NS = 9,
	PROFILE_DURATION_NS = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_DEFAULT_TYPE = 14,
};
enum { TYPE_NAME = 1, TYPE_UNIT = 2 };
enum { ROW_LOCATIONS = 1, ROW_VALUES = 2, ROW_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2 };
enum {
	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_INLINED = 10,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { ROUTINE_ID = 1, ROUTINE_NAME = 2, ROUTINE_FILE = 4, ROUTINE_LINE = 5 };

enum { WIRE_BITS = 3, WIRE_BYTES = 2, GZIP_LEVEL = 3 };

struct encoder {
	struct answer *answer;
	struct code_lines lines;
	struct intern_pool strings, routines;
	struct map mapping_by_module;
	struct buffer profile, message, inner; // each is a field of the one before
};

static void encoder_deinit(struct encoder *e)
{
	code_lines_deinit(&e->lines);
	intern_pool_deinit(&e->strings);
	intern_pool_deinit(&e->routines);
	map_deinit(&e->mapping_by_module);
	buffer_deinit(&e->profile);
	buffer_deinit(&e->message);
	buffer_deinit(&e->inner);
}

static void put_number(struct buffer *out, unsigned field, uint64_t number)
{
	buffer_uleb(out, field << WIRE_BITS);
	buffer_uleb(out, number);
}

static void put_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
	buffer_uleb(out, field << WIRE_BITS | WIRE_BYTES);
	buffer_uleb(out, size);
	buffer_append(out, bytes, size);
}

// Empties the message.
static void put_message(struct buffer *out, unsigned field, struct buffer *message)
{
	put_bytes(out, field, message->data, message->size);
	message->size = 0;
}

// Protocol buffers allow only UTF-8.
static void put_text(struct encoder *e, struct buffer *out, unsigned field, const char *text)
{
	scoped_free char *safe = text_safe(text);
	put_number(out, field, intern_bytes(&e->strings, safe, strlen(safe)));
}

static void put_type(struct encoder *e, unsigned field, const char *name, const char *unit)
{
	put_text(e, &e->message, TYPE_NAME, name);
	put_text(e, &e->message, TYPE_UNIT, unit);
	put_message(&e->profile, field, &e->message);
}

static void put_header(struct encoder *e)
{
	static const char *const units[UNITS] = {[UNIT_NANOSECONDS] = "nanoseconds",
						 [UNIT_OCCURRENCES] = "count",
						 [UNIT_BYTES] = "bytes"};
	const struct profile *profile = e->answer->view.profile;
	const struct catalog *catalog = e->answer->view.catalog;
	const struct stream *lead = catalog->lead;
	vec_for_each(summed, &catalog->major)
		put_type(e, PROFILE_SAMPLE_TYPE, summed->stream->name, units[summed->stream->unit]);
	put_text(e, &e->profile, PROFILE_DEFAULT_TYPE, lead->name);
	put_type(e, PROFILE_PERIOD_TYPE, lead->name, units[lead->unit]);
	put_number(&e->profile, PROFILE_PERIOD, lead->period);
	put_number(&e->profile, PROFILE_TIME_NS, info_number(profile, INFO_START_UNIX_NS));
	put_number(&e->profile, PROFILE_DURATION_NS, profile->elapsed_ns);
}

static void put_labels(struct encoder *e, const struct grouping *of_context, uint32_t node)
{
	struct point point = answer_point(e->answer, node);
	for (size_t i = 0; i < of_context->count; i++) {
		const struct dimension *dimension = of_context->by[i];
		put_text(e, &e->inner, LABEL_KEY, dimension->name);
		put_text(e, &e->inner, LABEL_TEXT,
			 dimension_label(dimension, &e->answer->view, &point));
		put_message(&e->message, ROW_LABEL, &e->inner);
	}
}

static void put_samples(struct encoder *e, const struct query *query)
{
	const struct node *nodes = e->answer->nodes.items;
	struct grouping of_context = grouping_part(&query->grouping, false);
	for (uint32_t index = 0; index < e->answer->nodes.count; index++) {
		const struct amounts *own = &nodes[index].costs.self;
		if (!major_weight(own))
			continue;
		for (const struct node *at = &nodes[index]; at->parent != NO_INDEX;
		     at = &nodes[at->parent])
			buffer_uleb(&e->inner, at->place + 1);
		put_message(&e->message, ROW_LOCATIONS, &e->inner);
		vec_for_each(summed, &e->answer->view.catalog->major)
			buffer_uleb(&e->inner, own->of[summed->sum]);
		put_message(&e->message, ROW_VALUES, &e->inner);
		put_labels(e, &of_context, index);
		put_message(&e->profile, PROFILE_SAMPLE, &e->message);
	}
}

// It is marked as resolved, or pprof would look for the file. 0 for none.
static uint32_t mapping_id(struct encoder *e, const struct module *module)
{
	uint32_t fresh = (uint32_t)e->mapping_by_module.count + 1;
	uint32_t id = module ? map_intern(&e->mapping_by_module, (uintptr_t)module, fresh) : 0;
	if (!module || id != fresh)
		return id;
	put_number(&e->message, MAPPING_ID, id);
	put_text(e, &e->message, MAPPING_FILE, *module->path ? module->path : module->name);
	put_text(e, &e->message, MAPPING_BUILD_ID, module->build_id);
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED; field++)
		put_number(&e->message, field, true);
	put_message(&e->profile, PROFILE_MAPPING, &e->message);
	return id;
}

// A line has no file of its own, so a function is listed once for each. It gets no system name,
// from which pprof would demangle a name anew.
static uint32_t routine_id(struct encoder *e, const struct exported_line *line)
{
	const struct exported_function *function = &e->lines.functions.items[line->function];
	const void *key[] = {function, line->file};
	size_t known = e->routines.entries.count;
	uint32_t id = 1 + intern_bytes(&e->routines, key, sizeof(key));
	if (id <= known)
		return id;
	put_number(&e->message, ROUTINE_ID, id);
	put_text(e, &e->message, ROUTINE_NAME, function->name);
	put_text(e, &e->message, ROUTINE_FILE, line->file);
	put_number(&e->message, ROUTINE_LINE, line->file == function->file ? function->line : 0);
	put_message(&e->profile, PROFILE_FUNCTION, &e->message);
	return id;
}

static void put_locations(struct encoder *e)
{
	// pprof takes the first mapping for the program.
	vec_for_each(function, &e->lines.functions) {
		if (function->module && !function->module->is_system)
			mapping_id(e, function->module);
	}
	for (size_t place = 0; place < e->lines.of_place.count; place++) {
		const struct exported_line *line = &e->lines.of_place.items[place];
		uint32_t mapping = mapping_id(e, e->lines.functions.items[line->function].module);
		put_number(&e->inner, LINE_FUNCTION, routine_id(e, line));
		put_number(&e->inner, LINE_NUMBER, line->line);
		put_number(&e->message, LOCATION_ID, place + 1);
		put_number(&e->message, LOCATION_MAPPING, mapping);
		put_message(&e->message, LOCATION_LINE, &e->inner);
		put_message(&e->profile, PROFILE_LOCATION, &e->message);
	}
}

static struct error *write_gzipped(const struct buffer *plain, FILE *out)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
	if (!compressor)
		return error_new("out of memory");
	size_t room = libdeflate_gzip_compress_bound(compressor, plain->size);
	scoped_free void *packed = xmalloc(room);
	size_t size = libdeflate_gzip_compress(compressor, plain->data, plain->size, packed, room);
	libdeflate_free_compressor(compressor);
	fwrite(packed, 1, size, out);
	return NULL;
}

static struct error *write_pprof(const struct query *query, struct answer *answer, FILE *out)
{
	scoped(encoder) struct encoder e = {answer};
	intern_string(&e.strings, "");
	code_lines_of(query, answer, &e.lines);
	put_header(&e);
	put_samples(&e, query);
	put_locations(&e);
	vec_for_each(text, &e.strings.entries)
		put_bytes(&e.profile, PROFILE_STRING, text->bytes, text->size);
	return write_gzipped(&e.profile, out);
}

const struct exporter pprof_exporter = {"pprof", "Stacks with lines, for pprof and its viewers",
					prepare_code_lines, write_pprof, .is_binary = true};
