// What a program can say about itself, whether through ITT or through Kelvin's own header.
#pragma once

#include "analysis/annotations/announcements.h"
#include "analysis/annotations/target/itt_abi.h"
#include "target/runtime/records.h"

// For a time: the moment of the call.
#define NOW INT64_MIN

// Equal texts have one name, which also serves as their ITT string handle and domain.
struct name {
	uint32_t number;
	_Atomic uint32_t sent_in_generation;
	_Atomic uint64_t last_frame_key;
	struct itt_string string;
	struct itt_domain domain;
};

// Whether there is a collector. Any thread may call it, at any time.
bool announce_open(void);

// Past a limit on their number and size, all new texts have the name ANNOUNCED_TOO_MANY.
struct name *name_of_bytes(const char *text, size_t size);
// NULL for NULL.
struct name *name_of(const char *text);

// A domain or a name may be NULL.
void announce(enum announcement_type type, int64_t time_ns, struct name *domain, struct name *name,
	      uint64_t key);
void announce_task_begin(int64_t time_ns, struct name *domain, struct name *name);
void announce_task_end(int64_t time_ns);
void announce_pause(void);
void announce_resume(void);
void announce_detach(void);
void announce_thread_name(const char *text, size_t size);
void announce_code(const char *text, const void *address, size_t size);

// One for each domain and name in the process. NULL past the limit on names.
struct counter *counter_of(struct name *domain, struct name *name);
void counter_set(struct counter *counter, int64_t time_ns, double value);
void counter_add(struct counter *counter, double amount);
