// The structures that Intel's ITT client library shares with a collector. Only the leading fields
// that every version has are declared.
#pragma once

#include <pthread.h>
#include <stdint.h>

#define ITT_NO_TIMESTAMP UINT64_MAX

enum { ITT_SCOPE_HOST = 1 };

struct itt_domain {
	volatile int flags; // the caller skips a domain with none
	const char *name;
	void *wide_name;
	int reserved;
	_Atomic(struct name *) known; // left to the collector, and NULL at first
	struct itt_domain *next;
};

struct itt_string {
	const char *text;
	void *wide_text;
	int reserved;
	_Atomic(struct name *) known;
	struct itt_string *next;
};

enum itt_value_type {
	ITT_U64 = 1,
	ITT_S64,
	ITT_U32,
	ITT_S32,
	ITT_U16,
	ITT_S16,
	ITT_FLOAT,
	ITT_DOUBLE
};

struct itt_counter {
	const char *name;
	void *wide_name;
	const char *domain;
	void *wide_domain;
	int type;
	_Atomic(struct counter *) known; // the one spare field that the client clears
};

struct itt_id {
	uint64_t parts[3];
};

struct itt_clock_reading {
	uint64_t hertz, ticks;
};

typedef void itt_clock_reader(struct itt_clock_reading *reading, void *data);

struct itt_clock {
	struct itt_clock_reading reading;
	itt_clock_reader *read;
	void *data;
	int reserved;
	int64_t read_at_ns;
	struct itt_clock *next;
};

// The table ends at a row without a name.
struct itt_row {
	const char *name;
	void **function;
	void *stub, *fallback;
	int groups;
};

// One for each module that links the client.
struct itt_client {
	unsigned char magic[8];
	unsigned long major, minor, build_date;
	long state[3];
	pthread_mutex_t mutex;
	void *library, *error_handler, *library_path;
	struct itt_row *rows;
	struct itt_client *next;
	void *threads;
	struct itt_domain *domains;
};

// The JIT profiling interface.
enum jit_event { JIT_METHOD_LOADED = 13, JIT_METHOD_LOADED_V2 = 21, JIT_METHOD_LOADED_V3 = 22 };

struct jit_method {
	unsigned id;
	const char *name;
	void *address;
	unsigned size;
};
