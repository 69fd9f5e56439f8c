#include "analysis/waits/collect/sync_objects.h"

#include "base/cleanup.h"
#include "base/macros.h"

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <xxhash.h>

enum { OBJECT_ALIGNMENT = 8, LARGEST_OBJECT_BYTES = sizeof(pthread_rwlock_t) };

static const size_t object_bytes[SYNC_TYPES] = {
	[SYNC_MUTEX] = sizeof(pthread_mutex_t),	    [SYNC_RWLOCK] = sizeof(pthread_rwlock_t),
	[SYNC_CONDITION] = sizeof(pthread_cond_t),  [SYNC_SEMAPHORE] = sizeof(sem_t),
	[SYNC_BARRIER] = sizeof(pthread_barrier_t),
};

void sync_objects_deinit(struct sync_objects *objects)
{
	vec_deinit(&objects->known);
	map_deinit(&objects->by_address);
	map_deinit(&objects->by_path);
	map_deinit(&objects->region_by_frame);
}

// An object without an id gets the next.
static uint32_t define(struct sync_objects *objects, const struct live_process *process,
		       struct trace_object object)
{
	object.id =
		object.id ?: trace_next_id(process->tasks->trace, TRACE_OBJECT, &objects->last_id);
	object.process = process->id;
	trace_write(process->tasks->trace, &(struct trace_record){TRACE_OBJECT, .object = object});
	return object.id;
}

static bool is_full(const struct sync_objects *objects)
{
	return objects->known.count >= MOST_SYNC_OBJECTS;
}

uint32_t sync_object_of_type(struct sync_objects *objects, struct live_process *process,
			     enum sync_type type)
{
	if (type && !objects->by_type[type])
		objects->by_type[type] =
			define(objects, process, (struct trace_object){.type = type});
	return objects->by_type[type];
}

enum sync_type sync_object_type(const struct sync_objects *objects, uint32_t id)
{
	for (enum sync_type type = 0; type < SYNC_TYPES; type++) {
		if (objects->by_type[type] == id)
			return type;
	}
	return SYNC_FILE;
}

uint32_t sync_object_of_site(struct sync_objects *objects, struct live_process *process,
			     uint32_t id, enum sync_type type)
{
	return define(objects, process, (struct trace_object){id, .type = type});
}

static uint64_t address_key(const struct live_process *process, uint64_t address)
{
	return hash_u64(address) + process->id;
}

// NULL if there is none. Whoever asks for one uses it.
static struct known_object *find(struct sync_objects *objects, const struct map *by, uint64_t key)
{
	uint32_t index = map_get(by, key);
	if (index == MAP_NONE)
		return NULL;
	objects->known.items[index].used_ns = 0;
	return &objects->known.items[index];
}

static struct known_object *find_around(struct sync_objects *objects,
					const struct live_process *process, uint64_t address)
{
	for (uint64_t offset = address % OBJECT_ALIGNMENT; offset < LARGEST_OBJECT_BYTES;
	     offset += OBJECT_ALIGNMENT) {
		struct known_object *known =
			find(objects, &objects->by_address, address_key(process, address - offset));
		if (known && offset < object_bytes[known->type])
			return known;
	}
	return NULL;
}

// Only code is mapped as far as the collector knows, and a module's data follows its code. Whether
// a variable is really there is for its symbols to say.
static void locate_in_module(struct live_process *process, struct trace_object *object)
{
	size_t below = vec_count_at_most(&process->space.mappings, start, object->address);
	const struct mapping *code = below ? &process->space.mappings.items[below - 1] : NULL;
	if (!code || code->module->type != TRACE_MODULE_FILE ||
	    object->address - code->start > UINT32_MAX)
		return;
	// A mapping is of whole pages, so its ends may lie outside its segment.
	uint64_t middle = code->start + (code->end - code->start) / 2, address = 0;
	const struct elf_image *image = &code->module->image;
	uint64_t inside =
		elf_image_address_of(image, middle - code->bias, &address) ? middle : code->start;
	if (!elf_image_address_of(image, inside - code->bias, &address))
		return;
	object->module = module_id(process->tasks->modules, code->module);
	object->module_address = object->address - inside + address;
}

// Those inside an object that were seen before it become its namesakes.
static void adopt_futexes(struct sync_objects *objects, const struct live_process *process,
			  struct trace_object object)
{
	for (size_t at = sizeof(uint32_t); at < object_bytes[object.type]; at += sizeof(uint32_t)) {
		uint64_t key = address_key(process, object.address + at);
		const struct known_object *futex = find(objects, &objects->by_address, key);
		if (!futex || futex->type != SYNC_FUTEX)
			continue;
		object.id = futex->id;
		define(objects, process, object);
		map_remove(&objects->by_address, key);
	}
}

uint32_t sync_object_at(struct sync_objects *objects, struct live_process *process,
			enum sync_type type, uint64_t address, uint64_t creator)
{
	struct known_object *known =
		find(objects, &objects->by_address, address_key(process, address));
	if (!known && type == SYNC_FUTEX)
		known = find_around(objects, process, address);
	if (known && (type == SYNC_FUTEX || (known->type == type && known->creator == creator)))
		return known->id;
	// The kernel shows a lock's futex before the program says what kind of lock it is.
	struct trace_object object = {known && known->type == SYNC_FUTEX ? known->id : 0,
				      .type = type, .address = address};
	if (!object.id && is_full(objects))
		return sync_object_of_type(objects, process, type);
	locate_in_module(process, &object);
	struct code_space code = tasks_code_of(process);
	if (creator)
		object.frame = stacks_frame_id(process->tasks->stacks,
					       code.frame_at(code.context, creator - 1));
	struct known_object made = {define(objects, process, object), type, creator, process->id};
	if (known && object.id)
		*known = made;
	else
		map_put(&objects->by_address, address_key(process, address),
			(uint32_t)vec_push(&objects->known, made));
	adopt_futexes(objects, process, object);
	return made.id;
}

// The number is as the process knows it, which differs in a PID namespace.
static bool has_thread(struct live_process *process, pid_t own_tid)
{
	if (!process->account.threads.count)
		return false;
	struct live_thread *first = (struct live_thread *)process->account.threads.items[0];
	if (tasks_own_tid(first) == first->tid) {
		const struct live_thread *thread = tasks_thread(process->tasks, own_tid);
		return thread && thread->process == process;
	}
	vec_for_each(account, &process->account.threads) {
		if (tasks_own_tid((struct live_thread *)*account) == own_tid)
			return true;
	}
	return false;
}

uint32_t sync_object_of_futex(struct sync_objects *objects, struct live_process *process,
			      const uint64_t arguments[3])
{
	// pthread_join waits, on a futex that the kernel clears, while that holds the thread's id.
	pid_t value = (pid_t)arguments[2];
	if (!(arguments[1] & FUTEX_PRIVATE_FLAG) && value > 0 && has_thread(process, value))
		return sync_object_of_type(objects, process, SYNC_JOIN);
	return sync_object_at(objects, process, SYNC_FUTEX, arguments[0], 0);
}

uint32_t sync_object_of_file(struct sync_objects *objects, struct live_process *process,
			     const char *link)
{
	scoped_free char *path = xstrdup(link);
	procfs_cut_deleted_mark(path);
	uint64_t key = XXH3_64bits(path, strlen(path));
	const struct known_object *known = find(objects, &objects->by_path, key);
	if (known)
		return known->id;
	if (is_full(objects))
		return sync_object_of_type(objects, process, SYNC_FILE);
	uint32_t id =
		define(objects, process, (struct trace_object){.type = SYNC_FILE, .name = path});
	map_put(&objects->by_path, key,
		(uint32_t)vec_push(&objects->known, (struct known_object){id, SYNC_FILE}));
	return id;
}

uint32_t sync_object_of_region(struct sync_objects *objects, struct live_process *process,
			       uint32_t frame)
{
	uint32_t id = map_get(&objects->region_by_frame, frame);
	if (id != MAP_NONE)
		return id;
	struct trace_object region = {.type = SYNC_REGION,
				      .frame = stacks_frame_id(process->tasks->stacks, frame)};
	id = define(objects, process, region);
	map_put(&objects->region_by_frame, frame, id);
	return id;
}

// One that came back within the window must have its old id, or it would have two rows.
void sync_objects_keep(struct sync_objects *objects, const struct tasks *tasks,
		       const struct map *held, const struct sweep *sweep)
{
	scoped(map) struct map live = {0};
	vec_for_each(process, &tasks->processes)
		map_put(&live, (*process)->id, 0);
	scoped_free uint32_t *moved = xcalloc(objects->known.count + 1, sizeof(*moved));
	uint32_t kept = 0;
	for (size_t i = 0; i < objects->known.count; i++) {
		struct known_object known = objects->known.items[i];
		if (!known.used_ns || map_get(held, known.id) != MAP_NONE)
			known.used_ns = sweep->now_ns;
		moved[i] = MAP_NONE;
		if (known.used_ns < sweep->stale_ns ||
		    (known.process && map_get(&live, known.process) == MAP_NONE))
			continue;
		trace_keep(tasks->trace, TRACE_OBJECT, known.id);
		objects->known.items[moved[i] = kept++] = known;
	}
	objects->known.count = kept;
	map_renumber(&objects->by_address, moved);
	map_renumber(&objects->by_path, moved);
	// Regions are told apart by their code, whatever their ids.
	map_deinit(&objects->region_by_frame);
	map_for_each(slot, held)
		trace_keep(tasks->trace, TRACE_OBJECT, (uint32_t)slot->key);
	for (size_t type = 0; type < SYNC_TYPES; type++)
		trace_keep(tasks->trace, TRACE_OBJECT, objects->by_type[type]);
}
