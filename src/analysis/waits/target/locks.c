// Wraps locks. One that is free is taken without a look at the clock, and a release is reported
// only while another thread waits.
#include "analysis/waits/target/next.h"
#include "analysis/waits/target/send.h"
#include "base/clock.h"
#include "target/runtime/confinement.h"
#include "target/runtime/symbols.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

// A busy lock is released far more often than anyone wakes. Waiting is blamed on the next release
// that is reported, so this samples the holders by time.
#define RELEASE_SPACING_NS (20 * NS_PER_US)

enum {
	WAITER_BITS = 10,
	// Of glibc's kinds of mutex. Trying a robust or priority mutex is not the same as locking
	// it.
	MUTEX_IS_SPECIAL = 0x70,
	MUTEX_IS_SHARED = 0x80,
};

// Locks share counts, which costs no more than a needless report.
static _Atomic uint32_t waiters[1 << WAITER_BITS];
static RUNTIME_THREAD_LOCAL int64_t last_release_ns;

static void forget_waiters(void)
{
	memset((void *)waiters, 0, sizeof(waiters));
}

__attribute__((constructor)) static void start(void)
{
	libc_follow_forks(forget_waiters);
}

INSIDE_WRAPPER _Atomic uint32_t *waiters_of(long lock)
{
	return &waiters[(uint32_t)lock * 0x9e3779b1U >> (32 - WAITER_BITS)];
}

INSIDE_WRAPPER int64_t begin_wait(long lock)
{
	atomic_fetch_add_explicit(waiters_of(lock), 1, memory_order_relaxed);
	return runtime_now_ns();
}

INSIDE_WRAPPER void end_wait(enum sync_type type, long lock, int64_t begin_ns)
{
	atomic_fetch_sub_explicit(waiters_of(lock), 1, memory_order_relaxed);
	send_call(type, lock, begin_ns);
}

INSIDE_WRAPPER long wait_for(enum sync_type type, struct next *next, WORDS)
{
	int64_t begin_ns = begin_wait(a);
	long result = next_function(next)(PASS_WORDS);
	end_wait(type, a, begin_ns);
	return result;
}

// The other registers are left as they are, which keeps the usual case short.
INSIDE_WRAPPER int call_with_lock(struct next *next, long lock)
{
	return ((int (*)(long))(void *)next_function(next))(lock);
}

INSIDE_WRAPPER long take(enum sync_type type, struct next *try, struct next *lock, long address)
{
	int result = call_with_lock(try, address);
	return result == EBUSY ? wait_for(type, lock, address, 0, 0, 0, 0, 0) : result;
}

INSIDE_WRAPPER bool is_wanted(long lock)
{
	return __builtin_expect(atomic_load_explicit(waiters_of(lock), memory_order_relaxed), 0);
}

// The time of a release that is to be reported; or 0.
static int64_t time_release(void)
{
	int64_t now_ns = runtime_now_ns();
	if (now_ns - last_release_ns < RELEASE_SPACING_NS)
		return 0;
	return last_release_ns = now_ns;
}

static __attribute__((noinline)) long release_to_waiter(enum sync_type type, struct next *next,
							long lock)
{
	int64_t time_ns = time_release();
	int result = call_with_lock(next, lock);
	if (time_ns && !result)
		send_release(type, lock, time_ns);
	return result;
}

DEFINE_NEXT(pthread_mutex_trylock);
DEFINE_NEXT(pthread_mutex_lock);
EXPORTED_AS(pthread_mutex_lock, long lock)
{
	// musl itself tries every kind first.
	int kind = libc_is_glibc() ? ((const pthread_mutex_t *)lock)->__data.__kind : 0;
	// glibc then locks without an atomic instruction, but tries with one.
	if (libc_is_single_threaded() && !(kind & MUTEX_IS_SHARED))
		return call_with_lock(&next_pthread_mutex_lock, lock);
	if (kind & MUTEX_IS_SPECIAL)
		return wait_for(SYNC_MUTEX, &next_pthread_mutex_lock, lock, 0, 0, 0, 0, 0);
	return take(SYNC_MUTEX, &next_pthread_mutex_trylock, &next_pthread_mutex_lock, lock);
}

#define LOCK(name, try, type)                                                                      \
	DEFINE_NEXT(try);                                                                          \
	DEFINE_NEXT(name);                                                                         \
	EXPORTED_AS(name, long lock)                                                               \
	{                                                                                          \
		return take(type, &next_##try, &next_##name, lock);                                \
	}

// These refuse a bad clock or time even when the lock is free, so they are not tried first.
#define TIMED_LOCK(name, type)                                                                     \
	WRAPPER(name)                                                                              \
	{                                                                                          \
		return wait_for(type, &next_##name, PASS_WORDS);                                   \
	}

#define UNLOCK(name, type)                                                                         \
	DEFINE_NEXT(name);                                                                         \
	EXPORTED_AS(name, long lock)                                                               \
	{                                                                                          \
		return is_wanted(lock) ? release_to_waiter(type, &next_##name, lock)               \
				       : call_with_lock(&next_##name, lock);                       \
	}

// It releases its mutex on the way in.
#define CONDITION_WAIT(name)                                                                       \
	WRAPPER(name)                                                                              \
	{                                                                                          \
		int64_t release_ns = is_wanted(b) ? time_release() : 0;                            \
		if (release_ns)                                                                    \
			send_release(SYNC_MUTEX, b, release_ns);                                   \
		int64_t begin_ns = runtime_now_ns();                                               \
		long result = next_function(&next_##name)(PASS_WORDS);                             \
		send_call(SYNC_CONDITION, a, begin_ns);                                            \
		return result;                                                                     \
	}

// clang-format off
LOCK(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, SYNC_RWLOCK)
LOCK(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, SYNC_RWLOCK)
LOCK(pthread_spin_lock, pthread_spin_trylock, SYNC_SPIN_LOCK)
TIMED_LOCK(pthread_mutex_timedlock, SYNC_MUTEX)
TIMED_LOCK(pthread_mutex_clocklock, SYNC_MUTEX)
TIMED_LOCK(pthread_rwlock_timedrdlock, SYNC_RWLOCK)
TIMED_LOCK(pthread_rwlock_timedwrlock, SYNC_RWLOCK)
TIMED_LOCK(pthread_rwlock_clockrdlock, SYNC_RWLOCK)
TIMED_LOCK(pthread_rwlock_clockwrlock, SYNC_RWLOCK)
UNLOCK(pthread_mutex_unlock, SYNC_MUTEX)
UNLOCK(pthread_rwlock_unlock, SYNC_RWLOCK)
UNLOCK(pthread_spin_unlock, SYNC_SPIN_LOCK)
CONDITION_WAIT(pthread_cond_wait)
CONDITION_WAIT(pthread_cond_timedwait)
CONDITION_WAIT(pthread_cond_clockwait)
// clang-format on

NOT_BEFORE(pthread_cond_wait, "GLIBC_2.3.2");
NOT_BEFORE(pthread_cond_timedwait, "GLIBC_2.3.2");
WHERE_GLIBC_HAS_CLOCKS(pthread_mutex_clocklock);
WHERE_GLIBC_HAS_CLOCKS(pthread_rwlock_clockrdlock);
WHERE_GLIBC_HAS_CLOCKS(pthread_rwlock_clockwrlock);
WHERE_GLIBC_HAS_CLOCKS(pthread_cond_clockwait);

static int seem_busy(void)
{
	return EBUSY;
}

// ThreadSanitizer does not check the order of locks that were only tried.
__attribute__((constructor)) static void keep_tries_from_sanitizer(void)
{
	if (!symbol_next("__tsan_init"))
		return;
	word_function *busy = (word_function *)(void *)seem_busy;
	next_pthread_mutex_trylock.function = next_pthread_spin_trylock.function = busy;
	next_pthread_rwlock_tryrdlock.function = next_pthread_rwlock_trywrlock.function = busy;
}

// Rust and libstdc++ make their futex calls through this.
DEFINE_NEXT(syscall);
EXPORTED_AS(syscall, long number, WORDS)
{
	if (may_confine(number))
		return confining_call(number, a, b, c, d, e);
	long (*next)(long, ...) = (long (*)(long, ...))(void *)next_function(&next_syscall);
	int command = number == SYS_futex ? (int)b & FUTEX_CMD_MASK : -1;
	if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) {
		int64_t begin_ns = begin_wait(a);
		long result = next(number, PASS_WORDS);
		end_wait(SYNC_FUTEX, a, begin_ns);
		return result;
	}
	if ((command != FUTEX_WAKE && command != FUTEX_WAKE_BITSET) || !is_wanted(a))
		return next(number, PASS_WORDS);
	int64_t time_ns = runtime_now_ns();
	long woken = next(number, PASS_WORDS);
	if (woken > 0)
		send_release(SYNC_FUTEX, a, time_ns);
	return woken;
}
