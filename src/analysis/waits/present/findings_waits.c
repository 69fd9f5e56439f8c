// The findings on locks and other waits. Threads that wait for work make none.
#include "analysis/waits/present/findings.h"
#include "analysis/waits/present/holdups.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/sync_type.h"
#include "query/names.h"

#include <fnmatch.h>

enum { LEAST_NAMED_PERCENT = 20, LOCKING_DEPTH = 8 };

// Shell patterns. A futex or a condition variable that is waited for in one of these is a lock.
static const char *const locking_functions[] = {
	"*pthread_mutex_*lock*",
	"*pthread_rwlock_*lock*",
	"*lll_lock_wait*",
	"gomp_mutex_lock*",
	"GOMP_critical*start",
	"omp_set_*lock",
	// Rust, Go, Java and Python.
	"*::lock_contended",
	"*::read_contended",
	"*::write_contended",
	"*::lock_slow",
	"runtime.lock2",
	"ObjectMonitor::[Ee]nter*",
	"take_gil",
	"PyEval_RestoreThread",
	"PyEval_AcquireThread",
};

// The same for those of libc that have locks of their own.
static const char *const locking_calls[] = {"*alloc", "*free", "*_IO_*", "*printf*"};

static const char *const waiting_modules[] = {"libc[.-]*", "libpthread[.-]*", "ld-musl-*",
					      "libkelvin-*"};
static const char *const waiting_functions[] = {"*::park*", "*::wait*", "std::*"};

// The holdups of the objects of one name.
struct suspect {
	const char *name;
	enum sync_type type;
	uint64_t ns[HOLDUP_KINDS];
	uint64_t locked_ns; // blocked or spinning in a function that takes a lock
};

struct inquiry {
	struct finder *finder;
	const struct profile *profile;
	struct holdups holdups;
	VEC(struct suspect) suspects;
	struct map locking_by_stack;
};

static void inquiry_deinit(struct inquiry *q)
{
	vec_deinit(&q->holdups.list);
	vec_deinit(&q->suspects);
	map_deinit(&q->locking_by_stack);
}

// Goes outwards through the functions of a stack, inlined ones included.
struct climb {
	uint32_t stack;
	struct site site;
	bool has_begun;
};

static bool climb(const struct profile *profile, struct climb *at)
{
	if (at->has_begun && site_step_out(profile, &at->site))
		return true;
	at->stack = at->has_begun ? profile->stacks.items[at->stack].parent : at->stack;
	at->has_begun = true;
	if (at->stack < RESERVED_STACKS)
		return false;
	at->site = site_of_frame(profile, profile->stacks.items[at->stack].frame);
	return true;
}

static bool is_any_of(const char *name, const char *const *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	}
	return false;
}

#define IS_ANY_OF(name, patterns) is_any_of(name, patterns, COUNT_OF(patterns))

static bool is_locking(const struct profile *profile, uint32_t stack)
{
	struct climb at = {stack};
	for (size_t depth = 0; depth < LOCKING_DEPTH && climb(profile, &at); depth++) {
		const char *name = site_function(profile, at.site)->name;
		if (IS_ANY_OF(name, locking_functions) ||
		    (IS_ANY_OF(site_module(profile, at.site)->name, waiting_modules) &&
		     IS_ANY_OF(name, locking_calls)))
			return true;
	}
	return false;
}

static bool is_locked(struct inquiry *q, const struct holdup *holdup)
{
	enum sync_type type = q->profile->label_values.items[holdup->object].type;
	if (type != SYNC_FUTEX && type != SYNC_CONDITION)
		return sync_is_lock(type);
	if (map_get(&q->locking_by_stack, holdup->stack) == MAP_NONE)
		map_put(&q->locking_by_stack, holdup->stack, is_locking(q->profile, holdup->stack));
	return map_get(&q->locking_by_stack, holdup->stack);
}

// A variable that is a lock in one place is so in all, though their names may be stripped. What is
// known only by where it was made may serve for anything, as in a JVM.
static void find_locks(struct inquiry *q)
{
	const struct profile *profile = q->profile;
	scoped_free bool *is_lock = xcalloc(profile->label_values.count, sizeof(bool));
	vec_for_each(holdup, &q->holdups.list) {
		holdup->is_locked = is_locked(q, holdup);
		is_lock[holdup->object] |=
			holdup->is_locked && *profile->label_values.items[holdup->object].name;
	}
	vec_for_each(holdup, &q->holdups.list)
		holdup->is_locked |= is_lock[holdup->object];
}

static uint64_t held_ns(const uint64_t ns[static HOLDUP_KINDS])
{
	return ns[HOLDUP_BLOCKED] + ns[HOLDUP_SPUN];
}

static void gather_suspects(struct inquiry *q)
{
	scoped(map) struct map by_name = {0};
	vec_for_each(holdup, &q->holdups.list) {
		const char *name =
			label_value_name(q->finder->view, &sync_object_label, holdup->object);
		enum sync_type type = q->profile->label_values.items[holdup->object].type;
		holdup->suspect =
			map_intern(&by_name, (uintptr_t)name, (uint32_t)q->suspects.count);
		if (holdup->suspect == q->suspects.count)
			vec_push(&q->suspects, (struct suspect){name, type});
		struct suspect *suspect = &q->suspects.items[holdup->suspect];
		for (size_t kind = 0; kind < HOLDUP_KINDS; kind++)
			suspect->ns[kind] += holdup->ns[kind];
		suspect->locked_ns += holdup->is_locked ? held_ns(holdup->ns) : 0;
	}
}

// The innermost function of the program's own; or, on a stack without one, of a library's that does
// more than wait. NULL if there is none.
static const char *culprit_of(const struct profile *profile, uint32_t stack)
{
	const char *of_library = NULL;
	for (struct climb at = {stack}; climb(profile, &at);) {
		const struct function *function = site_function(profile, at.site);
		const char *module = site_module(profile, at.site)->name;
		if (*function->name == '[')
			continue;
		if (!site_is_library(profile, at.site))
			return function->name;
		if (!of_library && function->type == FUNCTION_NAMED &&
		    !IS_ANY_OF(module, waiting_modules) &&
		    !IS_ANY_OF(function->name, waiting_functions))
			of_library = function->name;
	}
	return of_library;
}

// A function and its own part of an amount. It has no name if no function has a fair part.
struct culprit {
	const char *name;
	uint64_t ns;
};

// `kinds` has a bit for each that counts.
static struct culprit find_culprit(const struct inquiry *q, const struct suspect *suspect,
				   unsigned kinds, bool must_be_locked, uint64_t whole_ns)
{
	scoped(map) struct map by_name = {0};
	scoped_vec VEC(uint64_t) sums_ns = {0};
	struct culprit most = {0};
	vec_for_each(holdup, &q->holdups.list) {
		if (&q->suspects.items[holdup->suspect] != suspect ||
		    (must_be_locked && !holdup->is_locked))
			continue;
		const char *name = culprit_of(q->profile, holdup->stack);
		uint32_t sum = map_intern(&by_name, (uintptr_t)name, (uint32_t)sums_ns.count);
		vec_resize(&sums_ns, by_name.count);
		for (size_t kind = 0; kind < HOLDUP_KINDS; kind++)
			sums_ns.items[sum] += kinds & 1U << kind ? holdup->ns[kind] : 0;
		if (name && sums_ns.items[sum] > most.ns)
			most = (struct culprit){name, sums_ns.items[sum]};
	}
	return percent_of(most.ns, whole_ns) >= LEAST_NAMED_PERCENT ? most : (struct culprit){0};
}

// The end of a sentence.
static const char *waiter_clause(struct inquiry *q, struct culprit waiter, uint64_t whole_ns)
{
	if (!waiter.name)
		return "";
	if (waiter.ns == whole_ns)
		return view_printf(q->finder->view, ", all of it in %s", waiter.name);
	return view_printf(q->finder->view, ", %.3f s of it in %s", seconds(waiter.ns),
			   waiter.name);
}

// The threads of a pool may take turns at waiting for work, behind a lock.
static uint64_t loss_as_lock(const struct suspect *suspect)
{
	return suspect->locked_ns - MIN(suspect->locked_ns, suspect->ns[HOLDUP_CAUSED_IDLY]);
}

static void describe_lock(struct inquiry *q, const struct suspect *lock)
{
	uint64_t whole_ns = lock->locked_ns;
	struct culprit waiter =
		find_culprit(q, lock, 1U << HOLDUP_BLOCKED | 1U << HOLDUP_SPUN, true, whole_ns);
	struct culprit holder = find_culprit(q, lock, 1U << HOLDUP_CAUSED, false, whole_ns);
	const char *held = "";
	if (holder.name)
		held = view_printf(q->finder->view, " It was held by %s for %.3f s of that.",
				   holder.name, seconds(MIN(holder.ns, whole_ns)));
	add_finding(q->finder, "Top Lock", loss_as_lock(lock), "Threads %s %.3f s for %s%s.%s",
		    lock->ns[HOLDUP_SPUN] > lock->ns[HOLDUP_BLOCKED] ? "spun" : "waited",
		    seconds(whole_ns), lock->name, waiter_clause(q, waiter, whole_ns), held);
}

// A worker that waits for storage is never idle, whatever the other threads do meanwhile.
static bool is_storage(const struct suspect *suspect)
{
	return suspect->type == SYNC_PAGE_FAULT ||
	       (suspect->type == SYNC_FILE && fnmatch("/dev/*", suspect->name, 0) &&
		fnmatch("anon_inode:*", suspect->name, 0));
}

static uint64_t loss_as_wait(const struct suspect *suspect)
{
	if (!suspect->type || suspect->locked_ns > held_ns(suspect->ns) / 2)
		return 0;
	return MAX(suspect->ns[HOLDUP_STANDSTILL],
		   is_storage(suspect) ? suspect->ns[HOLDUP_OF_WORKERS] : 0);
}

static void describe_wait(struct inquiry *q, const struct suspect *wait)
{
	enum holdup_kind kind = is_storage(wait) ? HOLDUP_BLOCKED : HOLDUP_STANDSTILL;
	struct culprit waiter = find_culprit(q, wait, 1U << kind, false, wait->ns[kind]);
	add_finding(q->finder, "Top Wait", loss_as_wait(wait),
		    is_storage(wait)
			    ? "Threads waited %.3f s for %s%s."
			    : "No thread could run for %.3f s while the program waited for %s%s.",
		    seconds(wait->ns[kind]), wait->name, waiter_clause(q, waiter, wait->ns[kind]));
}

static uint64_t loss_as_unknown(const struct suspect *suspect)
{
	return suspect->type ? 0
			     : MAX(suspect->ns[HOLDUP_OF_WORKERS], suspect->ns[HOLDUP_STANDSTILL]);
}

static void describe_unknown(struct inquiry *q, const struct suspect *unknown)
{
	add_finding(q->finder, "Unknown Waits", loss_as_unknown(unknown),
		    "%.3f s of waiting has no known object, and may have held the program up more "
		    "than any wait that has one.%s",
		    seconds(unknown->ns[HOLDUP_BLOCKED]),
		    profile_info(q->profile, INFO_WAIT_LIMITS) ? " Wait Limits has the cure." : "");
}

// NULL unless its loss is notable, and at least `least_ns`.
static const struct suspect *worst(const struct inquiry *q,
				   uint64_t (*loss)(const struct suspect *), uint64_t least_ns)
{
	const struct suspect *found = q->suspects.items;
	vec_for_each(suspect, &q->suspects)
		found = loss(suspect) > loss(found) ? suspect : found;
	uint64_t loss_ns = found ? loss(found) : 0;
	bool matters = loss_ns >= least_ns && is_notable(q->finder, loss_ns, LEAST_LOSS_PERCENT);
	return matters ? found : NULL;
}

struct error *find_waits(struct finder *finder)
{
	scoped(inquiry) struct inquiry q = {finder, finder->view->profile};
	struct query query = {.filters = finder->report->query.filters,
			      .modes = finder->report->query.modes};
	TRY(find_holdups(&query, finder->view, &q.holdups));
	find_locks(&q);
	gather_suspects(&q);
	const struct suspect *unknown = worst(&q, loss_as_unknown, 0);
	uint64_t unknown_ns = unknown ? loss_as_unknown(unknown) : 0;
	const struct suspect *lock = worst(&q, loss_as_lock, unknown_ns);
	const struct suspect *wait = worst(&q, loss_as_wait, unknown_ns);
	if (lock)
		describe_lock(&q, lock);
	if (wait)
		describe_wait(&q, wait);
	if (unknown && !lock && !wait)
		describe_unknown(&q, unknown);
	return NULL;
}
