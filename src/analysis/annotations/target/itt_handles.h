// From ITT's handles to names and times. The client makes handles of its own until it has loaded a
// collector, and they stay in use beside Kelvin's.
#pragma once

#include "analysis/annotations/target/announce.h"

static inline struct name *name_behind(_Atomic(struct name *) *known, const char *text)
{
	struct name *name = *known;
	if (!name)
		*known = name = name_of(text);
	return name;
}

static inline struct name *name_of_domain(struct itt_domain *domain)
{
	return domain ? name_behind(&domain->known, domain->name) : NULL;
}

static inline struct name *name_of_string(struct itt_string *string)
{
	return string ? name_behind(&string->known, string->text) : NULL;
}

// Its exported symbol, or else its offset in its module.
struct name *name_of_function(const void *function);
// NULL unless itt_event_create returned this number.
struct name *name_of_event(int event);

struct itt_domain *itt_domain_create(const char *text);
struct itt_string *itt_string_create(const char *text);
int itt_event_create(const char *text, int length);

struct itt_clock *itt_clock_create(itt_clock_reader *read, void *data);
void itt_clocks_reset(void);
// Without a clock, the ticks are those of __itt_get_timestamp.
int64_t itt_time_ns(const struct itt_clock *clock, uint64_t ticks);
