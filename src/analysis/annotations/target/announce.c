#include "analysis/annotations/target/announce.h"

#include "analysis/annotations/target/lasting.h"
#include "analysis/annotations/target/wake.h"
#include "base/macros.h"
#include "base/map.h"

const struct runtime_library runtime_library = {ITT_LIBRARY, .is_loaded_on_demand = true};

// Two million announcements: enough for a burst, or for a collector that is held up for a while.
enum { MOST_BACKLOG_BYTES = 64 << 20 };
enum { RECENT_NAMES = 1024, MOST_WAKINGS = 4 };

struct counter {
	struct name *domain, *name;
	_Atomic uint64_t value_bits;
};

static struct name too_many = {1, .string = {ANNOUNCED_TOO_MANY, .known = &too_many},
			       .domain = {1, ANNOUNCED_TOO_MANY, .known = &too_many}};
static _Atomic uint32_t last_number = 1;

static RUNTIME_THREAD_LOCAL uint32_t task_depth;

bool announce_open(void)
{
	return runtime_open(MOST_BACKLOG_BYTES);
}

static void build_name(void *object, const void *text)
{
	struct name *name = object;
	*name = (struct name){++last_number, .string = {text, .known = name},
			      .domain = {1, text, .known = name}};
}

struct name *name_of_bytes(const char *text, size_t size)
{
	struct lasting_key key = {LASTING_NAME, text, size};
	struct name *name = lasting_get(key, sizeof(*name), build_name);
	return name && name->number < ANNOUNCED_MOST_NAMES ? name : &too_many;
}

struct name *name_of(const char *text)
{
	// The same address mostly holds the same text, which one comparison confirms.
	static _Atomic(struct name *) recent[RECENT_NAMES];
	if (!text)
		return NULL;
	_Atomic(struct name *) *slot = &recent[hash_u64((uintptr_t)text) % RECENT_NAMES];
	struct name *name = atomic_load_explicit(slot, memory_order_acquire);
	if (name && strcmp(name->string.text, text) == 0)
		return name;
	name = name_of_bytes(text, strlen(text));
	atomic_store_explicit(slot, name, memory_order_release);
	return name;
}

static bool send_text(enum announcement_type type, struct announced_text head, const char *text,
		      size_t size)
{
	size = strnlen(text, MIN(size, (size_t)ANNOUNCED_MOST_TEXT_BYTES));
	struct announced_text *record = runtime_reserve(type, sizeof(head) + size);
	if (!record)
		return false;
	*record = head;
	record->time_ns = runtime_now_ns();
	memcpy(record + 1, text, size);
	runtime_commit(sizeof(head) + size);
	return true;
}

static __attribute__((noinline)) bool send_name(struct name *name)
{
	if (!send_text(ANNOUNCE_NAME, (struct announced_text){.subject = name->number},
		       name->string.text, SIZE_MAX))
		return false;
	name->sent_in_generation = runtime_generation();
	return true;
}

// A name goes out at its first use in each process, and again if there was no room for it.
static inline bool introduce(struct name *name)
{
	if (!name)
		return true;
	uint32_t generation = runtime_generation();
	return (generation && name->sent_in_generation == generation) || send_name(name);
}

void announce(enum announcement_type type, int64_t time_ns, struct name *domain, struct name *name,
	      uint64_t key)
{
	if (!introduce(domain) || !introduce(name))
		return;
	struct announcement *record = runtime_reserve(type, sizeof(*record));
	if (!record)
		return;
	*record = (struct announcement){time_ns == NOW ? runtime_now_ns() : time_ns,
					domain ? domain->number : 0, name ? name->number : 0, key};
	runtime_commit(sizeof(*record));
}

void announce_task_begin(int64_t time_ns, struct name *domain, struct name *name)
{
	announce(ANNOUNCE_TASK_BEGIN, time_ns, domain, name, task_depth++);
}

void announce_task_end(int64_t time_ns)
{
	task_depth -= task_depth > 0;
	announce(ANNOUNCE_TASK_END, time_ns, NULL, NULL, task_depth);
}

static void change_collection(enum announcement_type type)
{
	// Reserving comes first: a forked child connects then, and sampling may have been off.
	struct announcement *record = runtime_reserve(type, sizeof(*record));
	struct board *board = runtime_board();
	if (!record && !runtime_generation())
		return;
	int64_t now_ns;
	uint64_t change;
	// A resume counts from when sampling is on. If the thread is held up and another pauses,
	// the collector may be asleep again by then.
	for (int wakings = 0;; wakings++) {
		now_ns = runtime_now_ns();
		change = board_change(board->origin_ns, type != ANNOUNCE_RESUME, now_ns);
		board_post(&board->change, change);
		if (type != ANNOUNCE_RESUME || !collector_is_asleep(board) ||
		    wakings == MOST_WAKINGS)
			break;
		wake_collector(board);
	}
	if (!record) {
		board_post(&board->unrecorded_change, change);
		return;
	}
	*record = (struct announcement){now_ns};
	runtime_commit(sizeof(*record));
}

void announce_pause(void)
{
	change_collection(ANNOUNCE_PAUSE);
}

void announce_resume(void)
{
	change_collection(ANNOUNCE_RESUME);
}

void announce_detach(void)
{
	change_collection(ANNOUNCE_DETACH);
}

void announce_thread_name(const char *text, size_t size)
{
	if (text)
		send_text(ANNOUNCE_THREAD_NAME, (struct announced_text){0}, text, size);
}

void announce_code(const char *text, const void *address, size_t size)
{
	if (text)
		send_text(ANNOUNCE_CODE, (struct announced_text){0, (uintptr_t)address, size}, text,
			  SIZE_MAX);
}

static void build_counter(void *object, const void *key)
{
	struct name *const *parts = key;
	*(struct counter *)object = (struct counter){parts[0], parts[1]};
}

struct counter *counter_of(struct name *domain, struct name *name)
{
	struct name *parts[] = {domain, name};
	return lasting_get((struct lasting_key){LASTING_COUNTER, parts, sizeof(parts)},
			   sizeof(struct counter), build_counter);
}

union number {
	double value;
	uint64_t bits;
};

void counter_set(struct counter *counter, int64_t time_ns, double value)
{
	if (!counter)
		return;
	counter->value_bits = (union number){value}.bits;
	announce(ANNOUNCE_COUNTER, time_ns, counter->domain, counter->name,
		 (union number){value}.bits);
}

void counter_add(struct counter *counter, double amount)
{
	if (!counter)
		return;
	union number old = {.bits = counter->value_bits}, sum;
	int64_t now_ns;
	// The clock is read inside the loop, so that a later value has a later time on any thread.
	do {
		sum.value = old.value + amount;
		now_ns = runtime_now_ns();
	} while (!atomic_compare_exchange_weak(&counter->value_bits, &old.bits, sum.bits));
	announce(ANNOUNCE_COUNTER, now_ns, counter->domain, counter->name, sum.bits);
}
