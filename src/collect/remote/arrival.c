#include "collect/remote/arrival.h"

#include "base/cleanup.h"
#include "base/intern.h"
#include "base/macros.h"
#include "store/trace/format.h"

#include <xxhash.h>

// The user may have emptied the cache by then.
#define MEETING_PERIOD_NS (60 * NS_PER_SECOND)
// A file of this machine that is the same as the target's may be replaced at any time.
#define LOCAL_CHECK_NS NS_PER_SECOND

void arrival_deinit(struct arrival *arrival)
{
	if (arrival->trace)
		error_free(trace_writer_close(take_pointer(&arrival->trace)));
	trace_encoder_deinit(&arrival->modules);
	fetches_deinit(&arrival->fetches);
	vec_for_each(met, &arrival->met)
		free(met->copy);
	vec_deinit(&arrival->met);
	map_deinit(&arrival->met_by_id);
	buffer_deinit(&arrival->unread.buffer);
}

static const char *copy_of(struct arrival *arrival, const struct trace_module *module)
{
	uint64_t identity =
		XXH3_64bits_withSeed(module->path, strlen(module->path),
				     hash_u64(module->modified_ns) + module->file_bytes);
	uint32_t index =
		vec_intern(&arrival->met, &arrival->met_by_id, module->id, (struct met_module){0});
	struct met_module *met = &arrival->met.items[index];
	if (met->identity != identity ||
	    (!met->copy && monotonic_ns() - met->met_ns > LOCAL_CHECK_NS) ||
	    (met->copy && !fetches_need(&arrival->fetches, met->copy)) ||
	    (met->copy && monotonic_ns() - met->met_ns > MEETING_PERIOD_NS &&
	     access(met->copy, F_OK))) {
		free(met->copy);
		*met = (struct met_module){
			identity,
			fetches_meet(&arrival->fetches, arrival->wire, arrival->host, module),
			monotonic_ns()};
	}
	return met->copy ?: "";
}

static struct error *see_record(void *context, const struct trace_record *record)
{
	struct arrival *arrival = context;
	if (record->kind == TRACE_STATE) {
		arrival->latest_ns = MAX(arrival->latest_ns, record->state.time_ns);
		arrival->has_ended |= record->state.change == TRACE_ENDED;
		if (record->state.change == TRACE_SEGMENT) {
			trace_expect_segment(arrival->trace, record->state.time_ns);
			fetches_begin_segment(&arrival->fetches, record->state.time_ns);
		}
	} else if (record->kind == TRACE_MODULE) {
		// Paths through the target's /proc would mean other processes here.
		struct trace_record stored = *record;
		stored.module.live_path = copy_of(arrival, &record->module);
		stored.module.root = "";
		trace_encode(&arrival->modules, &stored);
	}
	return NULL;
}

// Only the modules are encoded anew, so the records of any analysis pass through as they are.
static bool store_payload(struct arrival *arrival, struct bytes payload)
{
	struct payload_health health;
	error_free(trace_decode(payload, NULL, see_record, arrival, &health));
	struct buffer stored = {0};
	trace_encoder_replace(&arrival->modules, TRACE_MODULE, payload, &stored);
	trace_write_payload(arrival->trace, stored);
	return !health.is_malformed;
}

// Returns whether there may be another. The agent has no zstd, so its blocks are all plain.
static bool store_block(struct arrival *arrival)
{
	struct trace_block header;
	struct bytes unread = byte_queue_front(&arrival->unread);
	if (unread.size < sizeof(header))
		return false;
	memcpy(&header, unread.data, sizeof(header));
	bool is_malformed = memcmp(header.marker, TRACE_BLOCK_MARKER, sizeof(header.marker)) != 0 ||
			    header.encoding != TRACE_PLAIN ||
			    header.stored_bytes > TRACE_MOST_BLOCK_BYTES;
	if (!is_malformed) {
		if (unread.size - sizeof(header) < header.stored_bytes)
			return false;
		struct bytes payload = {unread.data + sizeof(header), header.stored_bytes};
		is_malformed = !store_payload(arrival, payload);
		byte_queue_take(&arrival->unread, sizeof(header) + payload.size);
	}
	arrival->wire->is_garbled |= is_malformed;
	return !is_malformed;
}

void arrival_take(struct arrival *arrival, struct bytes bytes)
{
	buffer_append(byte_queue_back(&arrival->unread), bytes.data, bytes.size);
	if (!arrival->has_header &&
	    byte_queue_front(&arrival->unread).size >= sizeof(struct trace_header)) {
		byte_queue_take(&arrival->unread, sizeof(struct trace_header));
		arrival->has_header = true;
	}
	while (arrival->has_header && store_block(arrival))
		continue;
}

struct error *arrival_close(struct arrival *arrival, const char *why_partial)
{
	struct trace_state end = {arrival->latest_ns, TRACE_ENDED, why_partial};
	if (!arrival->has_ended)
		trace_write(arrival->trace, &(struct trace_record){TRACE_STATE, .state = end});
	return trace_writer_close(take_pointer(&arrival->trace));
}
