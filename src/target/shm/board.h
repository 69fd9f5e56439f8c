// The page that the collector and all its targets share. Any of them may write to it.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { BOARD_BYTES = 4096, BOARD_TIME_SHIFT = 8 };

// Why a library has left something undone.
enum board_omission { OMITTED_FOR_FILTER = 1, OMITTED_AS_UNREADABLE = 2 };

struct board {
	// The latest pause or resume. The page's first byte is nonzero while the collection is
	// paused, so that one instruction can test it; above it is the time since `origin_ns`.
	_Atomic uint64_t change;
	_Atomic uint64_t unrecorded_change; // the latest for which there was no room in a pool
	int64_t origin_ns;
	_Atomic uint32_t omissions;
	_Atomic uint32_t is_sampler_off;
	// A robust futex. While the sampler is off and a target may resume, it holds the id of a
	// thread of the collector's. A resume adds FUTEX_WAITERS, and waits until the id is gone.
	_Atomic uint32_t alarm;
};

static inline bool board_change_pauses(uint64_t change)
{
	return (uint8_t)change;
}

static inline bool board_is_paused(const struct board *board)
{
	return board_change_pauses(atomic_load_explicit(&board->change, memory_order_relaxed));
}

static inline int64_t board_change_time(int64_t origin_ns, uint64_t change)
{
	return (int64_t)((uint64_t)origin_ns + (change >> BOARD_TIME_SHIFT));
}

// Whether the collection has been paused all the time since then.
static inline bool board_is_paused_since(const struct board *board, int64_t time_ns)
{
	uint64_t change = atomic_load_explicit(&board->change, memory_order_relaxed);
	return board_change_pauses(change) &&
	       board_change_time(board->origin_ns, change) <= time_ns;
}

static inline uint64_t board_change(int64_t origin_ns, bool paused, int64_t time_ns)
{
	return ((uint64_t)time_ns - (uint64_t)origin_ns) << BOARD_TIME_SHIFT | paused;
}

// Does nothing if a later change is there already.
static inline void board_post(_Atomic uint64_t *place, uint64_t change)
{
	uint64_t seen = atomic_load_explicit(place, memory_order_relaxed);
	while (seen >> BOARD_TIME_SHIFT <= change >> BOARD_TIME_SHIFT &&
	       !atomic_compare_exchange_weak(place, &seen, change))
		;
}
