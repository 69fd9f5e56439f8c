// The service of the ITT library: turns what programs announce into records of the trace.
#include "analysis/annotations/announcements.h"
#include "analysis/annotations/collect/holding.h"
#include "analysis/annotations/collect/names.h"
#include "base/cleanup.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/link/libraries.h"

#include <inttypes.h>

enum { MOST_WAITING = 1 << 20 };

static const enum annotation_type annotation_types[] = {
	[ANNOUNCE_TASK_BEGIN] = ANNOTATION_TASK_BEGIN,
	[ANNOUNCE_TASK_END] = ANNOTATION_TASK_END,
	[ANNOUNCE_KEYED_BEGIN] = ANNOTATION_KEYED_BEGIN,
	[ANNOUNCE_KEYED_END] = ANNOTATION_KEYED_END,
	[ANNOUNCE_EVENT_BEGIN] = ANNOTATION_EVENT_BEGIN,
	[ANNOUNCE_FRAME_BEGIN] = ANNOTATION_FRAME_BEGIN,
	[ANNOUNCE_FRAME_END] = ANNOTATION_FRAME_END,
	[ANNOUNCE_MARKER] = ANNOTATION_MARKER,
	[ANNOUNCE_COUNTER] = ANNOTATION_COUNTER,
	[ANNOUNCE_PAUSE] = ANNOTATION_PAUSE,
	[ANNOUNCE_RESUME] = ANNOTATION_RESUME,
	[ANNOUNCE_SYNC_NAME] = ANNOTATION_SYNC_NAME,
	[ANNOUNCE_DETACH] = ANNOTATION_PAUSE,
};

// It still has the library's numbers.
struct unnamed {
	const struct speaker *speaker;
	struct trace_annotation annotation;
};

struct annotations {
	struct link_context *context;
	struct trace_writer *trace;
	struct names names;
	struct holding holding;
	VEC(struct unnamed) waiting; // for a name that is in another thread's chunk
	int64_t now_ns;		     // when last needed
	uint64_t dropped, written_dropped;
};

static void store(void *state, const struct trace_annotation *annotation)
{
	struct annotations *a = state;
	names_write(&a->names, annotation->domain);
	names_write(&a->names, annotation->name);
	trace_write(a->trace, &(struct trace_record){TRACE_ANNOTATION, .annotation = *annotation});
}

static void *open_service(struct link_context *context, void *analysis, uint32_t *options)
{
	(void)analysis;
	struct annotations *a = xcalloc(1, sizeof(*a));
	a->context = context;
	a->trace = a->names.trace = context->recorder->trace;
	a->holding = (struct holding){store, a};
	*options = (context->plan.records_tasks ? ANNOUNCE_TASKS : 0) |
		   (context->offers[COLLECTED_waits] ? ANNOUNCE_SYNC_NAMES : 0);
	return a;
}

static void join(void *state, struct link_peer *peer)
{
	peer->data = names_join(&((struct annotations *)state)->names, peer->process->id);
}

// A program may give any time of its own.
static int64_t possible_time(struct annotations *a, int64_t time_ns)
{
	if (time_ns > a->now_ns)
		a->now_ns = monotonic_ns();
	return CLAMP(time_ns, a->context->origin_ns, a->now_ns);
}

static uint32_t id_of(const struct speaker *speaker, uint32_t number)
{
	return number < speaker->ids.count ? speaker->ids.items[number] : 0;
}

// False if a name is missing, unless it is to be written without.
static bool write_named(struct annotations *a, const struct unnamed *unnamed, bool regardless)
{
	const struct trace_annotation *given = &unnamed->annotation;
	struct trace_annotation named = *given;
	named.domain = id_of(unnamed->speaker, given->domain);
	named.name = id_of(unnamed->speaker, given->name);
	if (!regardless && ((given->domain && !named.domain) || (given->name && !named.name)))
		return false;
	// One that has waited for its name is out of its thread's order, so it cannot be paired.
	holding_take(&a->holding, unnamed->speaker->process, &named,
		     !a->waiting.count && link_is_off_since(a->context, (int64_t)named.time_ns));
	return true;
}

static void write_waiting(struct annotations *a, const struct speaker *leaving)
{
	size_t kept = 0;
	vec_for_each(unnamed, &a->waiting) {
		if (!write_named(a, unnamed, leaving && unnamed->speaker == leaving))
			a->waiting.items[kept++] = *unnamed;
	}
	a->waiting.count = kept;
}

static bool take_announcement(struct annotations *a, const struct speaker *speaker,
			      const struct link_record *record)
{
	const struct announcement *said = (const void *)record->payload.data;
	if (record->payload.size != sizeof(*said) || said->domain >= ANNOUNCED_MOST_NAMES ||
	    said->name >= ANNOUNCED_MOST_NAMES)
		return false;
	int64_t time_ns = possible_time(a, said->time_ns);
	enum annotation_type type = annotation_types[record->type];
	if (record->type == ANNOUNCE_DETACH) {
		a->context->wants_detach = true;
		if (a->context->is_paused)
			return true;
	} else if (type == ANNOTATION_RESUME && a->context->wants_detach &&
		   time_ns >= a->context->changed_ns) {
		return true;
	}
	if (type == ANNOTATION_PAUSE || type == ANNOTATION_RESUME)
		link_note_change(a->context, type == ANNOTATION_PAUSE, time_ns);
	struct unnamed unnamed = {
		speaker,
		{(uint64_t)time_ns, type, record->thread, said->domain, said->name, said->key}};
	if (!write_named(a, &unnamed, a->waiting.count >= MOST_WAITING))
		vec_push(&a->waiting, unnamed);
	return true;
}

static bool take_text(struct annotations *a, const struct link_peer *peer,
		      const struct link_record *record)
{
	struct reader in = reader_of(record->payload.data, record->payload.size);
	const struct announced_text *head = (const void *)reader_take(&in, sizeof(*head));
	if (!head || in.left > ANNOUNCED_MOST_TEXT_BYTES)
		return false;
	if (record->type == ANNOUNCE_CODE) {
		struct trace_symbol symbol = {.start = head->subject,
					      .size = head->code_bytes,
					      .since_ns =
						      (uint64_t)possible_time(a, head->time_ns)};
		tasks_name_code(peer->process, symbol, (struct bytes){in.next, in.left});
		return true;
	}
	scoped_free char *text = xstrndup((const char *)in.next, in.left);
	if (record->type == ANNOUNCE_THREAD_NAME) {
		tasks_give_name(peer->process, record->thread, record->tid, text,
				possible_time(a, head->time_ns));
		return true;
	}
	struct speaker *speaker = peer->data;
	if (!head->subject || head->subject >= ANNOUNCED_MOST_NAMES)
		return false;
	vec_resize(&speaker->ids, MAX(speaker->ids.count, head->subject + 1));
	speaker->ids.items[head->subject] = names_define(&a->names, text);
	return true;
}

static bool take_record(void *state, struct link_peer *peer, const struct link_record *record)
{
	if (record->type < COUNT_OF(annotation_types))
		return take_announcement(state, peer->data, record);
	return record->type < ANNOUNCEMENT_TYPES && take_text(state, peer, record);
}

// A dropped pause or resume would otherwise spoil all that follows it.
static void note_drops(void *state, uint64_t total)
{
	struct annotations *a = state;
	a->dropped = total;
	uint64_t change = atomic_exchange(&a->context->board->unrecorded_change, 0);
	if (!change)
		return;
	bool paused = board_change_pauses(change);
	int64_t time_ns = possible_time(a, board_change_time(a->context->origin_ns, change));
	link_note_change(a->context, paused, time_ns);
	struct trace_annotation annotation = {(uint64_t)time_ns,
					      paused ? ANNOTATION_PAUSE : ANNOTATION_RESUME};
	store(a, &annotation);
}

static void leave(void *state, struct link_peer *peer)
{
	struct annotations *a = state;
	struct speaker *speaker = peer->data;
	write_waiting(a, speaker);
	note_drops(a, a->dropped);
	names_leave(&a->names, speaker);
}

static void work(void *state)
{
	struct annotations *a = state;
	if (a->context->off_since_ns)
		write_waiting(a, NULL);
	else
		holding_release(&a->holding);
}

static void flush(void *state)
{
	struct annotations *a = state;
	write_waiting(a, NULL);
	holding_release(&a->holding);
	note_drops(a, a->dropped);
	if (a->dropped != a->written_dropped)
		trace_write_info(a->trace, INFO_DROPPED_ANNOTATIONS, "%" PRIu64, a->dropped);
	a->written_dropped = a->dropped;
}

static void keep(void *state, const struct sweep *sweep)
{
	(void)sweep;
	names_forget(&((struct annotations *)state)->names);
}

static void close_service(void *state)
{
	scoped_free struct annotations *a = state;
	flush(a);
	names_deinit(&a->names);
	holding_deinit(&a->holding);
	vec_deinit(&a->waiting);
}

static const struct link_service service = {
	.open = open_service,
	.close = close_service,
	.join = join,
	.record = take_record,
	.dropped = note_drops,
	.leave = leave,
	.work = work,
	.flush = flush,
	.keep = keep,
};

static const struct target_library library = {
	ITT_LIBRARY,
	"analysis/annotations/target",
	&service,
	.variables = {"INTEL_LIBITTNOTIFY64", "INTEL_JIT_PROFILER64"},
	.can_resume = true,
	.brings = "ITT tasks and pauses",
	.if_missing = "ITT calls will do nothing",
};

const struct analysis_collection annotations_collection = {.is_always_on = true,
							   .library = &library};
