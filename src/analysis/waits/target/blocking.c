// Wraps the calls that may wait, other than those of locks.
#include "analysis/waits/target/next.h"
#include "analysis/waits/target/send.h"
#include "target/runtime/keep_errno.h"

#include <stdio.h>

#define TIMED(name, type, subject)                                                                 \
	WRAPPER(name)                                                                              \
	{                                                                                          \
		word_function *next = next_function(&next_##name);                                 \
		int64_t begin_ns = runtime_now_ns();                                               \
		long result = next(PASS_WORDS);                                                    \
		send_call(type, subject, begin_ns);                                                \
		return result;                                                                     \
	}

#define ON_OBJECT(name, type) TIMED(name, type, a)
#define ON_DESCRIPTOR(name) TIMED(name, SYNC_FILE, a)
#define PLAIN(name, type) TIMED(name, type, 0)

// A stream reads and writes inside libc, where no wrapper sees it. Most of its calls touch only its
// buffer, and are not worth a look at the clock.
#define ON_STREAM(name, stream, may_wait)                                                          \
	WRAPPER(name)                                                                              \
	{                                                                                          \
		word_function *next = next_function(&next_##name);                                 \
		if (!(may_wait))                                                                   \
			return next(PASS_WORDS);                                                   \
		int64_t begin_ns = runtime_now_ns();                                               \
		long result = next(PASS_WORDS);                                                    \
		send_call(SYNC_FILE, descriptor_of(stream), begin_ns);                             \
		return result;                                                                     \
	}

// These two read glibc's fields, without its lock. A wrong answer costs only time or a name.
static long unread_bytes(long stream)
{
	const FILE *file = (FILE *)stream;
	return libc_is_glibc() ? file->_IO_read_end - file->_IO_read_ptr : 0;
}

static long room_bytes(long stream)
{
	const FILE *file = (FILE *)stream;
	return libc_is_glibc() ? file->_IO_write_end - file->_IO_write_ptr : 0;
}

static int descriptor_of(long stream)
{
	KEEP_ERRNO;
	return fileno((FILE *)stream);
}

// clang-format off
ON_OBJECT(sem_wait, SYNC_SEMAPHORE)
ON_OBJECT(sem_timedwait, SYNC_SEMAPHORE)
ON_OBJECT(sem_clockwait, SYNC_SEMAPHORE)
ON_OBJECT(pthread_barrier_wait, SYNC_BARRIER)
PLAIN(semop, SYNC_SEMAPHORE)

PLAIN(pthread_join, SYNC_JOIN)
PLAIN(pthread_timedjoin_np, SYNC_JOIN)
PLAIN(wait, SYNC_CHILD)
PLAIN(waitpid, SYNC_CHILD)
PLAIN(waitid, SYNC_CHILD)
PLAIN(wait3, SYNC_CHILD)
PLAIN(wait4, SYNC_CHILD)

PLAIN(sleep, SYNC_SLEEP)
PLAIN(usleep, SYNC_SLEEP)
PLAIN(nanosleep, SYNC_SLEEP)
PLAIN(clock_nanosleep, SYNC_SLEEP)

PLAIN(poll, SYNC_POLL)
PLAIN(__poll_chk, SYNC_POLL)
PLAIN(ppoll, SYNC_POLL)
PLAIN(select, SYNC_POLL)
PLAIN(pselect, SYNC_POLL)
PLAIN(epoll_wait, SYNC_POLL)
PLAIN(epoll_pwait, SYNC_POLL)

PLAIN(pause, SYNC_SIGNAL)
PLAIN(sigsuspend, SYNC_SIGNAL)
PLAIN(sigwait, SYNC_SIGNAL)
PLAIN(sigwaitinfo, SYNC_SIGNAL)
PLAIN(sigtimedwait, SYNC_SIGNAL)

PLAIN(accept, SYNC_SOCKET)
PLAIN(accept4, SYNC_SOCKET)
PLAIN(connect, SYNC_SOCKET)
PLAIN(recv, SYNC_SOCKET)
PLAIN(__recv_chk, SYNC_SOCKET)
PLAIN(recvfrom, SYNC_SOCKET)
PLAIN(recvmsg, SYNC_SOCKET)
PLAIN(send, SYNC_SOCKET)
PLAIN(sendto, SYNC_SOCKET)
PLAIN(sendmsg, SYNC_SOCKET)

ON_DESCRIPTOR(read)
ON_DESCRIPTOR(__read_chk)
ON_DESCRIPTOR(readv)
ON_DESCRIPTOR(pread)
ON_DESCRIPTOR(pread64)
ON_DESCRIPTOR(__pread_chk)
ON_DESCRIPTOR(__pread64_chk)
ON_DESCRIPTOR(preadv)
ON_DESCRIPTOR(preadv64)
ON_DESCRIPTOR(write)
ON_DESCRIPTOR(writev)
ON_DESCRIPTOR(pwrite)
ON_DESCRIPTOR(pwrite64)
ON_DESCRIPTOR(pwritev)
ON_DESCRIPTOR(pwritev64)
ON_DESCRIPTOR(fsync)
ON_DESCRIPTOR(fdatasync)
ON_DESCRIPTOR(sync_file_range)
ON_DESCRIPTOR(ftruncate)
ON_DESCRIPTOR(ftruncate64)
ON_DESCRIPTOR(fallocate)
ON_DESCRIPTOR(fallocate64)
ON_DESCRIPTOR(posix_fallocate)
ON_DESCRIPTOR(posix_fallocate64)
ON_DESCRIPTOR(flock)
ON_DESCRIPTOR(lockf)
ON_DESCRIPTOR(lockf64)

ON_STREAM(fflush, a, a)
ON_STREAM(fread, d, b && c && unread_bytes(d) < b * c)
ON_STREAM(fgets, c, (int)b > 1 && unread_bytes(c) < (int)b)
ON_STREAM(fwrite, d, b && c && room_bytes(d) < b * c)
// clang-format on

WHERE_GLIBC_HAS_CLOCKS(sem_clockwait);
