#include "analysis/annotations/target/itt_handles.h"

#include "analysis/annotations/target/lasting.h"
#include "base/clock.h"
#include "base/macros.h"
#include "target/runtime/keep_errno.h"

#include <dlfcn.h>
#include <stdio.h>

FROM_LIBC(dladdr)
FROM_LIBC(snprintf)

static _Atomic(struct itt_clock *) clocks;

struct itt_domain *itt_domain_create(const char *text)
{
	return text ? &name_of(text)->domain : NULL;
}

struct itt_string *itt_string_create(const char *text)
{
	return text ? &name_of(text)->string : NULL;
}

static void build_function(void *object, const void *key)
{
	const void *function = *(const void *const *)key;
	KEEP_ERRNO;
	Dl_info place = {0};
	if (dladdr)
		dladdr(function, &place);
	char unnamed[32];
	snprintf(unnamed, sizeof(unnamed), "func@0x%tx",
		 (const char *)function - (const char *)place.dli_fbase);
	*(struct name **)object = name_of(place.dli_sname ? place.dli_sname : unnamed);
}

struct name *name_of_function(const void *function)
{
	struct name **name =
		lasting_get((struct lasting_key){LASTING_FUNCTION, &function, sizeof(function)},
			    sizeof(void *), build_function);
	return name ? *name : NULL;
}

int itt_event_create(const char *text, int length)
{
	if (!text)
		return 0;
	struct name *name =
		name_of_bytes(text, strnlen(text, length > 0 ? (size_t)length : SIZE_MAX));
	int event = (int)name->number;
	// Each thread that gets the event stores the same name.
	_Atomic(struct name *) *slot = lasting_get(
		(struct lasting_key){LASTING_EVENT, &event, sizeof(event)}, sizeof(*slot), NULL);
	if (slot)
		*slot = name;
	return event;
}

struct name *name_of_event(int event)
{
	_Atomic(struct name *) *name =
		lasting_find((struct lasting_key){LASTING_EVENT, &event, sizeof(event)});
	return name ? *name : NULL;
}

static void read_clock(struct itt_clock *clock)
{
	clock->read(&clock->reading, clock->data);
	clock->read_at_ns = runtime_now_ns();
}

static void build_clock(void *object, const void *key)
{
	void *const *parts = key;
	struct itt_clock *clock = object;
	*clock = (struct itt_clock){.read = parts[0], .data = parts[1]};
	read_clock(clock);
	for (clock->next = clocks; !atomic_compare_exchange_weak(&clocks, &clock->next, clock);)
		;
}

struct itt_clock *itt_clock_create(itt_clock_reader *read, void *data)
{
	void *parts[] = {read, data};
	return read ? lasting_get((struct lasting_key){LASTING_CLOCK, parts, sizeof(parts)},
				  sizeof(struct itt_clock), build_clock)
		    : NULL;
}

void itt_clocks_reset(void)
{
	for (struct itt_clock *clock = clocks; clock; clock = clock->next)
		read_clock(clock);
}

int64_t itt_time_ns(const struct itt_clock *clock, uint64_t ticks)
{
	if (ticks == ITT_NO_TIMESTAMP || (clock ? !clock->reading.hertz : !ticks))
		return NOW;
	if (!clock)
		return (int64_t)ticks;
	double since_ns = (double)(int64_t)(ticks - clock->reading.ticks) * NS_PER_SECOND /
			  (double)clock->reading.hertz;
	return clock->read_at_ns + (int64_t)CLAMP(since_ns, -1e18, 1e18);
}
