// A function here leaves out the trailing parameters that it does not use, as the ABI allows.
#include "analysis/annotations/target/itt_calls.h"

#include "analysis/annotations/target/itt_handles.h"
#include "analysis/annotations/target/lasting.h"
#include "base/macros.h"
#include "base/map.h"

#define UNUSED __attribute__((unused))

static uint64_t key_of(const struct itt_id *id)
{
	return hash_u64(hash_u64(hash_u64(id->parts[0]) + id->parts[1]) + id->parts[2]);
}

static void pause_scoped(int scope)
{
	if (scope & ITT_SCOPE_HOST)
		announce_pause();
}

static void resume_scoped(int scope)
{
	if (scope & ITT_SCOPE_HOST)
		announce_resume();
}

static void thread_set_name(const char *text)
{
	announce_thread_name(text, SIZE_MAX);
}

static int thr_name_set(const char *text, int length)
{
	announce_thread_name(text, length > 0 ? (size_t)length : SIZE_MAX);
	return 0;
}

static void task_begin(struct itt_domain *domain, UNUSED struct itt_id id,
		       UNUSED struct itt_id parent, struct itt_string *name)
{
	announce_task_begin(NOW, name_of_domain(domain), name_of_string(name));
}

static void task_begin_ex(struct itt_domain *domain, const struct itt_clock *clock, uint64_t ticks,
			  UNUSED struct itt_id id, UNUSED struct itt_id parent,
			  struct itt_string *name)
{
	announce_task_begin(itt_time_ns(clock, ticks), name_of_domain(domain),
			    name_of_string(name));
}

static void task_begin_fn(struct itt_domain *domain, UNUSED struct itt_id id,
			  UNUSED struct itt_id parent, const void *function)
{
	announce_task_begin(NOW, name_of_domain(domain), name_of_function(function));
}

static void task_begin_fn_ex(struct itt_domain *domain, const struct itt_clock *clock,
			     uint64_t ticks, UNUSED struct itt_id id, UNUSED struct itt_id parent,
			     const void *function)
{
	announce_task_begin(itt_time_ns(clock, ticks), name_of_domain(domain),
			    name_of_function(function));
}

static void task_end(void)
{
	announce_task_end(NOW);
}

static void task_end_ex(UNUSED struct itt_domain *domain, const struct itt_clock *clock,
			uint64_t ticks)
{
	announce_task_end(itt_time_ns(clock, ticks));
}

static void task_begin_overlapped_ex(struct itt_domain *domain, const struct itt_clock *clock,
				     uint64_t ticks, struct itt_id id, UNUSED struct itt_id parent,
				     struct itt_string *name)
{
	announce(ANNOUNCE_KEYED_BEGIN, itt_time_ns(clock, ticks), name_of_domain(domain),
		 name_of_string(name), key_of(&id));
}

static void task_begin_overlapped(struct itt_domain *domain, struct itt_id id, struct itt_id parent,
				  struct itt_string *name)
{
	task_begin_overlapped_ex(domain, NULL, ITT_NO_TIMESTAMP, id, parent, name);
}

static void task_end_overlapped_ex(struct itt_domain *domain, const struct itt_clock *clock,
				   uint64_t ticks, struct itt_id id)
{
	announce(ANNOUNCE_KEYED_END, itt_time_ns(clock, ticks), name_of_domain(domain), NULL,
		 key_of(&id));
}

static void task_end_overlapped(struct itt_domain *domain, struct itt_id id)
{
	task_end_overlapped_ex(domain, NULL, ITT_NO_TIMESTAMP, id);
}

static int event_start(int event)
{
	struct name *name = name_of_event(event);
	if (name)
		announce(ANNOUNCE_EVENT_BEGIN, NOW, NULL, name, name->number);
	return 0;
}

static int event_end(int event)
{
	announce(ANNOUNCE_KEYED_END, NOW, NULL, NULL, (uint32_t)event);
	return 0;
}

static int mark_create(const char *text)
{
	return itt_event_create(text, 0);
}

static int mark(int event)
{
	announce(ANNOUNCE_MARKER, NOW, NULL, name_of_event(event), 0);
	return 0;
}

static void frame_begin_v3(struct itt_domain *domain, const struct itt_id *id)
{
	struct name *name = name_of_domain(domain);
	uint64_t key = id ? key_of(id) : 0;
	if (!name)
		return;
	atomic_store_explicit(&name->last_frame_key, key, memory_order_relaxed);
	announce(ANNOUNCE_FRAME_BEGIN, NOW, name, NULL, key);
}

// Without an id, it ends the domain's latest frame.
static void frame_end_v3(struct itt_domain *domain, const struct itt_id *id)
{
	struct name *name = name_of_domain(domain);
	if (name)
		announce(ANNOUNCE_FRAME_END, NOW, name, NULL,
			 id ? key_of(id) : name->last_frame_key);
}

static void frame_begin(struct itt_domain *domain)
{
	frame_begin_v3(domain, NULL);
}

static void frame_end(struct itt_domain *domain)
{
	frame_end_v3(domain, NULL);
}

// Each has a key of its own, so that frames which overlap all count.
static void frame_submit_v3(struct itt_domain *domain, UNUSED const struct itt_id *id,
			    uint64_t begin, uint64_t end)
{
	static _Atomic uint64_t last_key;
	uint64_t key = ++last_key;
	struct name *name = name_of_domain(domain);
	announce(ANNOUNCE_FRAME_BEGIN, itt_time_ns(NULL, begin), name, NULL, key);
	announce(ANNOUNCE_FRAME_END, itt_time_ns(NULL, MAX(begin, end)), name, NULL, key);
}

static void marker_ex(struct itt_domain *domain, const struct itt_clock *clock, uint64_t ticks,
		      UNUSED struct itt_id id, struct itt_string *name)
{
	announce(ANNOUNCE_MARKER, itt_time_ns(clock, ticks), name_of_domain(domain),
		 name_of_string(name), 0);
}

static void marker(struct itt_domain *domain, struct itt_id id, struct itt_string *name)
{
	marker_ex(domain, NULL, ITT_NO_TIMESTAMP, id, name);
}

static struct counter *counter_behind(struct itt_counter *handle)
{
	if (handle && !handle->known)
		handle->known = counter_of(name_of(handle->domain), name_of(handle->name));
	return handle ? handle->known : NULL;
}

static void build_counter_handle(void *object, const void *key)
{
	const uintptr_t *parts = key;
	*(struct itt_counter *)object =
		(struct itt_counter){.type = (int)parts[1], .known = (struct counter *)parts[0]};
}

static struct itt_counter *counter_create_typed(const char *name, const char *domain, int type)
{
	uintptr_t parts[] = {(uintptr_t)counter_of(name_of(domain), name_of(name)),
			     (uintptr_t)type};
	return name ? lasting_get(
			      (struct lasting_key){LASTING_COUNTER_HANDLE, parts, sizeof(parts)},
			      sizeof(struct itt_counter), build_counter_handle)
		    : NULL;
}

static struct itt_counter *counter_create(const char *name, const char *domain)
{
	return counter_create_typed(name, domain, ITT_U64);
}

static struct itt_counter *counter_create_v3(const struct itt_domain *domain, const char *name,
					     int type)
{
	return counter_create_typed(name, domain ? domain->name : NULL, type);
}

static double value_at(const void *address, int type)
{
	switch (type) {
	case ITT_S64:
		return (double)*(const int64_t *)address;
	case ITT_U32:
		return *(const uint32_t *)address;
	case ITT_S32:
		return *(const int32_t *)address;
	case ITT_U16:
		return *(const uint16_t *)address;
	case ITT_S16:
		return *(const int16_t *)address;
	case ITT_FLOAT:
		return *(const float *)address;
	case ITT_DOUBLE:
		return *(const double *)address;
	default:
		return (double)*(const uint64_t *)address;
	}
}

static void counter_set_value_ex(struct itt_counter *handle, const struct itt_clock *clock,
				 uint64_t ticks, const void *value)
{
	if (handle && value)
		counter_set(counter_behind(handle), itt_time_ns(clock, ticks),
			    value_at(value, handle->type));
}

static void counter_set_value(struct itt_counter *handle, const void *value)
{
	counter_set_value_ex(handle, NULL, ITT_NO_TIMESTAMP, value);
}

static void counter_inc_delta(struct itt_counter *handle, uint64_t amount)
{
	counter_add(counter_behind(handle), (double)amount);
}

static void counter_dec_delta(struct itt_counter *handle, uint64_t amount)
{
	counter_add(counter_behind(handle), -(double)amount);
}

static void counter_inc(struct itt_counter *handle)
{
	counter_inc_delta(handle, 1);
}

static void counter_dec(struct itt_counter *handle)
{
	counter_dec_delta(handle, 1);
}

static void counter_inc_delta_v3(struct itt_domain *domain, struct itt_string *name,
				 uint64_t amount)
{
	counter_add(counter_of(name_of_domain(domain), name_of_string(name)), (double)amount);
}

static void counter_dec_delta_v3(struct itt_domain *domain, struct itt_string *name,
				 uint64_t amount)
{
	counter_add(counter_of(name_of_domain(domain), name_of_string(name)), -(double)amount);
}

static void counter_inc_v3(struct itt_domain *domain, struct itt_string *name)
{
	counter_inc_delta_v3(domain, name, 1);
}

static void counter_dec_v3(struct itt_domain *domain, struct itt_string *name)
{
	counter_dec_delta_v3(domain, name, 1);
}

static void sync_rename(const void *object, const char *name)
{
	if (name && *name)
		announce(ANNOUNCE_SYNC_NAME, NOW, NULL, name_of(name), (uintptr_t)object);
}

static void sync_create(const void *object, const char *type, const char *name)
{
	sync_rename(object, name && *name ? name : type);
}

#define TASKS_AS(name, function)                                                                   \
	{                                                                                          \
#name, function, ANNOUNCE_TASKS                                                    \
	}
#define TASKS(function) TASKS_AS(function, function)

static const struct {
	const char *name;
	void *function;
	uint32_t needs;
} functions[] = {
	{"pause", announce_pause},
	{"resume", announce_resume},
	{"pause_scoped", pause_scoped},
	{"resume_scoped", resume_scoped},
	{"detach", announce_detach},
	{"thread_set_name", thread_set_name},
	{"thr_name_set", thr_name_set},
	{"domain_create", itt_domain_create},
	{"string_handle_create", itt_string_create},

	TASKS(task_begin),
	TASKS(task_begin_ex),
	TASKS(task_begin_fn),
	TASKS(task_begin_fn_ex),
	TASKS(task_end),
	TASKS(task_end_ex),
	TASKS(task_begin_overlapped),
	TASKS(task_begin_overlapped_ex),
	TASKS(task_end_overlapped),
	TASKS(task_end_overlapped_ex),
	TASKS_AS(region_begin, task_begin_overlapped),
	TASKS_AS(region_end, task_end_overlapped),
	TASKS_AS(event_create, itt_event_create),
	TASKS(event_start),
	TASKS(event_end),
	TASKS(mark_create),
	TASKS(mark),
	TASKS_AS(mark_global, mark),
	TASKS_AS(frame_create, itt_domain_create),
	TASKS(frame_begin),
	TASKS(frame_end),
	TASKS(frame_begin_v3),
	TASKS(frame_end_v3),
	TASKS(frame_submit_v3),
	TASKS(marker),
	TASKS(marker_ex),
	TASKS_AS(get_timestamp, runtime_now_ns),
	TASKS_AS(clock_domain_create, itt_clock_create),
	TASKS_AS(clock_domain_reset, itt_clocks_reset),
	TASKS(counter_create),
	TASKS(counter_create_typed),
	TASKS(counter_create_v3),
	TASKS(counter_set_value),
	TASKS(counter_set_value_ex),
	TASKS_AS(counter_set_value_v3, counter_set_value),
	TASKS(counter_inc),
	TASKS(counter_dec),
	TASKS(counter_inc_delta),
	TASKS(counter_dec_delta),
	TASKS(counter_inc_v3),
	TASKS(counter_dec_v3),
	TASKS(counter_inc_delta_v3),
	TASKS(counter_dec_delta_v3),

	{"sync_create", sync_create, ANNOUNCE_SYNC_NAMES},
	{"sync_set_name", sync_create, ANNOUNCE_SYNC_NAMES},
	{"sync_rename", sync_rename, ANNOUNCE_SYNC_NAMES},
};

void *itt_function_named(const char *name, uint32_t options)
{
	static const char prefix[] = "__itt_";
	if (strncmp(name, prefix, strlen(prefix)) != 0)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(functions); i++) {
		if (strcmp(functions[i].name, name + strlen(prefix)) == 0)
			return functions[i].needs & ~options ? NULL : functions[i].function;
	}
	return NULL;
}
