// The records that the ITT library sends.
#pragma once

#include <stdint.h>

#define ITT_LIBRARY "libkelvin-itt.so"

// What the collector wants beyond pauses, thread names and JIT code.
enum announcement_option { ANNOUNCE_TASKS = 1, ANNOUNCE_SYNC_NAMES = 2 };

// A library has no more names than this; a longer text is cut.
enum { ANNOUNCED_MOST_NAMES = 1 << 20, ANNOUNCED_MOST_TEXT_BYTES = 4096 };

#define ANNOUNCED_TOO_MANY "[Too many names]"

enum announcement_type {
	// The payload is a struct announcement, with the meaning of the trace's annotation.
	ANNOUNCE_TASK_BEGIN,
	ANNOUNCE_TASK_END,
	ANNOUNCE_KEYED_BEGIN,
	ANNOUNCE_KEYED_END,
	ANNOUNCE_EVENT_BEGIN,
	ANNOUNCE_FRAME_BEGIN,
	ANNOUNCE_FRAME_END,
	ANNOUNCE_MARKER,
	ANNOUNCE_COUNTER,
	ANNOUNCE_PAUSE,
	ANNOUNCE_RESUME,
	ANNOUNCE_SYNC_NAME,
	ANNOUNCE_DETACH,

	// The payload is a struct announced_text and then the text, without a terminator.
	ANNOUNCE_NAME, // `subject` is its number; another thread's use of it may be read first
	ANNOUNCE_THREAD_NAME,
	ANNOUNCE_CODE, // `subject` is its address
	ANNOUNCEMENT_TYPES
};

struct announcement {
	int64_t time_ns;
	uint32_t domain, name; // the library's numbers, from 1; 0 for none
	uint64_t key;
};

struct announced_text {
	int64_t time_ns;
	uint64_t subject, code_bytes;
};
