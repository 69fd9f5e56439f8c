#include "store/trace/carry.h"

#include "base/cleanup.h"
#include "base/sort.h"
#include "store/trace/codec.h"
#include "store/trace/hidden_symbols.h"

#include <xxhash.h>

enum {
	CROWDING_BYTES = 4 << 20,
	CROWDING_ANNOTATIONS = 1 << 15,
	// Nothing tells of JIT code that is freed, until its addresses are used again.
	MOST_SYMBOLS = 1 << 20,
};

// What the collector holds is alive. What is merely needed may have ended long ago.
enum mark { MARK_NEEDED, MARK_HELD };

void carry_deinit(struct carry *c)
{
	vec_for_each(record, &c->records)
		trace_record_free_parts(record);
	vec_for_each(symbol, &c->symbols)
		free((char *)symbol->name);
	vec_deinit(&c->records);
	vec_deinit(&c->symbols);
	vec_deinit(&c->frames);
	vec_deinit(&c->stacks);
	standing_deinit(&c->standing);
	map_deinit(&c->record_by_key);
	map_deinit(&c->marks);
	map_deinit(&c->kept);
}

// Equal for records of which the later replaces the earlier; 0 for one that is not carried so.
static uint64_t key_of(const struct trace_record *r)
{
	switch (r->kind) {
	case TRACE_INFO:
		return XXH3_64bits(r->info.key, strlen(r->info.key));
	case TRACE_STATE:
		return r->state.change == TRACE_STARTED ? map_pair(r->kind, 0) : 0;
	case TRACE_PROCESS:
		return map_pair(r->kind, r->process.id);
	case TRACE_THREAD:
		return map_pair(r->kind + (r->thread.since_ns ? TRACE_KINDS : 0), r->thread.id);
	case TRACE_EXIT:
		return map_pair(r->kind, r->exit.thread);
	case TRACE_MODULE:
		return map_pair(r->kind, r->module.id);
	case TRACE_NAME:
		return map_pair(r->kind, r->name.id);
	case TRACE_OBJECT:
		return map_pair(r->kind, r->object.id);
	case TRACE_EVENT:
		return map_pair(r->kind, r->event.id);
	case TRACE_CALL_COUNT:
		return call_count_key(&r->call_count);
	default:
		return 0;
	}
}

static uint32_t process_of(const void *carry, uint32_t thread)
{
	const struct carry *c = carry;
	uint32_t index = map_get(&c->record_by_key, map_pair(TRACE_THREAD, thread));
	return index == MAP_NONE ? 0 : c->records.items[index].thread.process;
}

static void reduce_annotations(struct carry *c, uint64_t until_ns)
{
	standing_reduce(&c->standing, until_ns, process_of, c);
	c->reduced_annotations = c->standing.annotations.count;
}

static void note_state(struct carry *c, const struct trace_record *record)
{
	standing_add(&c->standing, record);
	if (record->state.change != TRACE_ALIVE)
		return;
	// Those since the last flush may still lack earlier ones from other threads.
	if (c->standing.annotations.count > c->reduced_annotations + CROWDING_ANNOTATIONS)
		reduce_annotations(c, c->alive_ns);
	c->alive_ns = record->state.time_ns;
}

void carry_note(struct carry *c, const struct trace_record *record)
{
	if (record->kind == TRACE_STACK) {
		vec_push(&c->stacks, record->stack);
	} else if (record->kind == TRACE_FRAME) {
		vec_push(&c->frames, record->frame);
	} else if (record->kind == TRACE_SYMBOL) {
		vec_push(&c->symbols, record->symbol);
		vec_last(&c->symbols).name = xstrdup(record->symbol.name);
	} else if (record->kind == TRACE_ANNOTATION) {
		standing_add(&c->standing, record);
	} else if (record->kind == TRACE_STATE) {
		note_state(c, record);
	}
	uint64_t key = key_of(record);
	if (!key)
		return;
	uint32_t index = map_intern(&c->record_by_key, key, (uint32_t)c->records.count);
	if (index < c->records.count)
		trace_record_free_parts(&c->records.items[index]);
	else
		vec_resize(&c->records, (size_t)index + 1);
	c->records.items[index] = trace_record_copy(record);
}

void carry_keep(struct carry *c, enum trace_kind kind, uint32_t id)
{
	map_put(&c->marks, map_pair(kind, id), MARK_HELD);
}

static void need(struct carry *c, enum trace_kind kind, uint32_t id)
{
	map_intern(&c->marks, map_pair(kind, id), MARK_NEEDED);
}

static bool is_needed(const struct carry *c, enum trace_kind kind, uint32_t id)
{
	return map_get(&c->marks, map_pair(kind, id)) != MAP_NONE;
}

static bool is_held(const struct carry *c, enum trace_kind kind, uint32_t id)
{
	return map_get(&c->marks, map_pair(kind, id)) == MARK_HELD;
}

// Keeps, in their order, the items for which the condition holds.
#define KEEP_IF(vec, item, condition)                                                              \
	do {                                                                                       \
		size_t kept_ = 0;                                                                  \
		vec_for_each(item, vec) {                                                          \
			if (condition)                                                             \
				(vec)->items[kept_++] = *(item);                                   \
		}                                                                                  \
		(vec)->count = kept_;                                                              \
	} while (0)

static bool outlasts_sweep(const struct carry *c, const struct trace_annotation *a,
			   uint64_t until_ns)
{
	return a->time_ns > until_ns ||
	       (a->type == ANNOTATION_TASK_BEGIN
			? is_held(c, TRACE_THREAD, a->thread)
			: is_held(c, TRACE_PROCESS, process_of(c, a->thread)));
}

static void sweep_annotations(struct carry *c, uint64_t until_ns)
{
	reduce_annotations(c, until_ns);
	KEEP_IF(&c->standing.annotations, a, outlasts_sweep(c, a, until_ns));
	vec_for_each(a, &c->standing.annotations) {
		need(c, TRACE_THREAD, a->thread);
		need(c, TRACE_NAME, a->domain);
		need(c, TRACE_NAME, a->name);
	}
}

static bool is_kept(const struct carry *c, const struct trace_record *r)
{
	switch (r->kind) {
	case TRACE_PROCESS:
	case TRACE_MODULE:
	case TRACE_NAME:
	case TRACE_OBJECT:
		return map_get(&c->marks, key_of(r)) != MAP_NONE;
	case TRACE_THREAD:
		return is_needed(c, TRACE_THREAD, r->thread.id);
	case TRACE_EXIT:
		return is_needed(c, TRACE_THREAD, r->exit.thread);
	case TRACE_CALL_COUNT:
		return is_held(c, TRACE_PROCESS, r->call_count.process);
	default:
		return true;
	}
}

static void need_parts_of(struct carry *c, const struct trace_record *r)
{
	if (r->kind == TRACE_THREAD) {
		need(c, TRACE_PROCESS, r->thread.process);
	} else if (r->kind == TRACE_CALL_COUNT) {
		need(c, TRACE_MODULE, r->call_count.module);
	} else if (r->kind == TRACE_OBJECT) {
		need(c, TRACE_PROCESS, r->object.process);
		need(c, TRACE_MODULE, r->object.module);
		need(c, TRACE_FRAME, r->object.frame);
	}
}

ORDER_BY(compare_frames, struct trace_frame, offset)

static void sweep_stacks(struct carry *c)
{
	for (size_t i = c->stacks.count; i--;) {
		const struct trace_stack *stack = &c->stacks.items[i];
		if (!is_needed(c, TRACE_STACK, stack->id))
			continue;
		need(c, TRACE_STACK, stack->parent);
		need(c, TRACE_FRAME, stack->frame);
	}
	KEEP_IF(&c->stacks, stack, is_needed(c, TRACE_STACK, stack->id));
	KEEP_IF(&c->frames, frame, is_needed(c, TRACE_FRAME, frame->id));
	vec_for_each(frame, &c->frames)
		need(c, TRACE_MODULE, frame->module);
	vec_sort(&c->frames, compare_frames);
}

// A process that lives may run any of its JIT code. Other symbols are written with their frames.
static bool may_be_taken(const struct carry *c, const struct trace_symbol *symbol)
{
	if (is_held(c, TRACE_MODULE, symbol->module))
		return true;
	size_t below = vec_count_at_most(&c->frames, offset, symbol->start + symbol->size - 1);
	return is_needed(c, TRACE_MODULE, symbol->module) && below &&
	       c->frames.items[below - 1].offset >= symbol->start;
}

static bool keep_or_free(const struct trace_symbol *symbol, bool is_wanted)
{
	if (!is_wanted)
		free((char *)symbol->name);
	return is_wanted;
}

ORDER_BY(compare_symbols, struct trace_symbol, since_ns)

static void sweep_symbols(struct carry *c)
{
	KEEP_IF(&c->symbols, symbol, keep_or_free(symbol, may_be_taken(c, symbol)));
	vec_sort_stable(&c->symbols, compare_symbols);
	scoped_free bool *is_hidden = find_hidden_symbols(c->symbols.items, c->symbols.count);
	size_t left = 0;
	for (size_t i = 0; i < c->symbols.count; i++)
		left += !is_hidden[i];
	KEEP_IF(&c->symbols, symbol,
		keep_or_free(symbol,
			     !is_hidden[symbol - c->symbols.items] && left-- <= MOST_SYMBOLS));
}

static void sweep_records(struct carry *c)
{
	size_t kept = 0;
	map_deinit(&c->record_by_key);
	vec_for_each(record, &c->records) {
		if (!is_kept(c, record)) {
			trace_record_free_parts(record);
			continue;
		}
		map_put(&c->record_by_key, key_of(record), (uint32_t)kept);
		c->records.items[kept++] = *record;
	}
	c->records.count = kept;
}

static size_t bytes_of(const struct carry *c)
{
	return (c->records.count + c->symbols.count) * sizeof(struct trace_record) +
	       c->frames.count * sizeof(struct trace_frame) +
	       c->stacks.count * sizeof(struct trace_stack);
}

void carry_sweep(struct carry *c, uint64_t until_ns)
{
	sweep_annotations(c, until_ns);
	vec_for_each(record, &c->records) {
		if (is_kept(c, record))
			need_parts_of(c, record);
	}
	sweep_stacks(c);
	sweep_symbols(c);
	sweep_records(c);
	map_deinit(&c->kept);
	c->kept = c->marks;
	c->marks = (struct map){0};
	c->swept_bytes = bytes_of(c);
}

bool carry_has_kept(const struct carry *c, enum trace_kind kind, uint32_t id)
{
	return map_get(&c->kept, map_pair(kind, id)) != MAP_NONE;
}

bool carry_is_crowded(const struct carry *c)
{
	return bytes_of(c) > 2 * c->swept_bytes + CROWDING_BYTES;
}

static bool refers_to_code(const struct trace_record *record)
{
	return record->kind == TRACE_OBJECT || record->kind == TRACE_CALL_COUNT;
}

void carry_restate(const struct carry *c,
		   void (*write)(void *context, const struct trace_record *record), void *context)
{
	vec_for_each(record, &c->records) {
		if (!refers_to_code(record))
			write(context, record);
	}
	vec_for_each(symbol, &c->symbols)
		write(context, &(struct trace_record){TRACE_SYMBOL, .symbol = *symbol});
	vec_for_each(frame, &c->frames)
		write(context, &(struct trace_record){TRACE_FRAME, .frame = *frame});
	vec_for_each(stack, &c->stacks)
		write(context, &(struct trace_record){TRACE_STACK, .stack = *stack});
	vec_for_each(record, &c->records) {
		if (refers_to_code(record))
			write(context, record);
	}
	struct trace_state states[2];
	for (size_t i = 0, count = standing_states(&c->standing, states); i < count; i++)
		write(context, &(struct trace_record){TRACE_STATE, .state = states[i]});
	vec_for_each(a, &c->standing.annotations)
		write(context, &(struct trace_record){TRACE_ANNOTATION, .annotation = *a});
}
