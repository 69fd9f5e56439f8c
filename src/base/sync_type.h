// What a thread can wait for. Traces and results both store these numbers, so they never change.
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

enum sync_type {
	SYNC_UNKNOWN = 0,
	SYNC_MUTEX = 1,
	SYNC_RWLOCK = 2,
	SYNC_SPIN_LOCK = 3,
	SYNC_CONDITION = 4,
	SYNC_SEMAPHORE = 5,
	SYNC_BARRIER = 6,
	SYNC_FUTEX = 7,
	// These have no address.
	SYNC_JOIN = 8,
	SYNC_CHILD = 9,
	SYNC_SLEEP = 10,
	SYNC_POLL = 11,
	SYNC_SIGNAL = 12,
	SYNC_FILE = 13,
	SYNC_SOCKET = 14,
	SYNC_PIPE = 15,
	SYNC_PAGE_FAULT = 16,
	SYNC_SYSTEM_CALL = 17, // any other
	SYNC_COLLECTOR = 18,   // Kelvin itself, which its library calls as the program starts
	SYNC_REGION = 19,      // of OpenMP: not waited for, but known by its place in the same way
	SYNC_TYPES
};

static inline bool sync_is_lock(enum sync_type type)
{
	return type >= SYNC_MUTEX && type <= SYNC_SPIN_LOCK;
}

static inline enum sync_type sync_type_of_file(mode_t mode)
{
	return S_ISSOCK(mode) ? SYNC_SOCKET : S_ISFIFO(mode) ? SYNC_PIPE : SYNC_FILE;
}
