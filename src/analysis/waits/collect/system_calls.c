#include "analysis/waits/collect/system_calls.h"

#include "base/macros.h"

#include <sys/syscall.h>

#ifndef SYS_epoll_pwait2 // Linux 5.11 gave it this number on every CPU.
#define SYS_epoll_pwait2 441
#endif

static const uint8_t type_by_call[] = {
	[SYS_futex] = SYNC_FUTEX,
	[SYS_nanosleep] = SYNC_SLEEP,
	[SYS_clock_nanosleep] = SYNC_SLEEP,
	[SYS_ppoll] = SYNC_POLL,
	[SYS_pselect6] = SYNC_POLL,
	[SYS_epoll_pwait] = SYNC_POLL,
	[SYS_epoll_pwait2] = SYNC_POLL,
	[SYS_wait4] = SYNC_CHILD,
	[SYS_waitid] = SYNC_CHILD,
	[SYS_rt_sigsuspend] = SYNC_SIGNAL,
	[SYS_rt_sigtimedwait] = SYNC_SIGNAL,
	[SYS_semop] = SYNC_SEMAPHORE,
	[SYS_semtimedop] = SYNC_SEMAPHORE,
	[SYS_accept] = SYNC_SOCKET,
	[SYS_accept4] = SYNC_SOCKET,
	[SYS_connect] = SYNC_SOCKET,
	[SYS_recvfrom] = SYNC_SOCKET,
	[SYS_recvmsg] = SYNC_SOCKET,
	[SYS_recvmmsg] = SYNC_SOCKET,
	[SYS_sendto] = SYNC_SOCKET,
	[SYS_sendmsg] = SYNC_SOCKET,
	[SYS_sendmmsg] = SYNC_SOCKET,
	[SYS_read] = SYNC_FILE,
	[SYS_readv] = SYNC_FILE,
	[SYS_pread64] = SYNC_FILE,
	[SYS_preadv] = SYNC_FILE,
	[SYS_write] = SYNC_FILE,
	[SYS_writev] = SYNC_FILE,
	[SYS_pwrite64] = SYNC_FILE,
	[SYS_pwritev] = SYNC_FILE,
	[SYS_fsync] = SYNC_FILE,
	[SYS_fdatasync] = SYNC_FILE,
	[SYS_preadv2] = SYNC_FILE,
	[SYS_pwritev2] = SYNC_FILE,
	[SYS_sync_file_range] = SYNC_FILE,
	[SYS_ftruncate] = SYNC_FILE,
	[SYS_fallocate] = SYNC_FILE,
	[SYS_getdents64] = SYNC_FILE,
	[SYS_flock] = SYNC_FILE,
	[SYS_fcntl] = SYNC_FILE,
#ifdef SYS_poll // Newer kinds of CPU have only the successors of these.
	[SYS_poll] = SYNC_POLL,
	[SYS_select] = SYNC_POLL,
	[SYS_epoll_wait] = SYNC_POLL,
	[SYS_vfork] = SYNC_CHILD,
	[SYS_pause] = SYNC_SIGNAL,
#endif
};

// The headers have these under the same names as the others.
static const uint8_t type_by_i386_call[] = {
	[240] = SYNC_FUTEX,	// futex
	[422] = SYNC_FUTEX,	// futex_time64
	[162] = SYNC_SLEEP,	// nanosleep
	[267] = SYNC_SLEEP,	// clock_nanosleep
	[407] = SYNC_SLEEP,	// clock_nanosleep_time64
	[168] = SYNC_POLL,	// poll
	[309] = SYNC_POLL,	// ppoll
	[414] = SYNC_POLL,	// ppoll_time64
	[82] = SYNC_POLL,	// select
	[142] = SYNC_POLL,	// _newselect
	[308] = SYNC_POLL,	// pselect6
	[413] = SYNC_POLL,	// pselect6_time64
	[256] = SYNC_POLL,	// epoll_wait
	[319] = SYNC_POLL,	// epoll_pwait
	[441] = SYNC_POLL,	// epoll_pwait2
	[7] = SYNC_CHILD,	// waitpid
	[114] = SYNC_CHILD,	// wait4
	[284] = SYNC_CHILD,	// waitid
	[190] = SYNC_CHILD,	// vfork
	[29] = SYNC_SIGNAL,	// pause
	[72] = SYNC_SIGNAL,	// sigsuspend
	[179] = SYNC_SIGNAL,	// rt_sigsuspend
	[177] = SYNC_SIGNAL,	// rt_sigtimedwait
	[421] = SYNC_SIGNAL,	// rt_sigtimedwait_time64
	[420] = SYNC_SEMAPHORE, // semtimedop_time64
	[102] = SYNC_SOCKET,	// socketcall
	[364] = SYNC_SOCKET,	// accept4
	[362] = SYNC_SOCKET,	// connect
	[371] = SYNC_SOCKET,	// recvfrom
	[372] = SYNC_SOCKET,	// recvmsg
	[337] = SYNC_SOCKET,	// recvmmsg
	[417] = SYNC_SOCKET,	// recvmmsg_time64
	[369] = SYNC_SOCKET,	// sendto
	[370] = SYNC_SOCKET,	// sendmsg
	[345] = SYNC_SOCKET,	// sendmmsg
	[3] = SYNC_FILE,	// read
	[145] = SYNC_FILE,	// readv
	[180] = SYNC_FILE,	// pread64
	[333] = SYNC_FILE,	// preadv
	[378] = SYNC_FILE,	// preadv2
	[4] = SYNC_FILE,	// write
	[146] = SYNC_FILE,	// writev
	[181] = SYNC_FILE,	// pwrite64
	[334] = SYNC_FILE,	// pwritev
	[379] = SYNC_FILE,	// pwritev2
	[118] = SYNC_FILE,	// fsync
	[148] = SYNC_FILE,	// fdatasync
	[314] = SYNC_FILE,	// sync_file_range
	[93] = SYNC_FILE,	// ftruncate
	[194] = SYNC_FILE,	// ftruncate64
	[324] = SYNC_FILE,	// fallocate
	[141] = SYNC_FILE,	// getdents
	[220] = SYNC_FILE,	// getdents64
	[143] = SYNC_FILE,	// flock
	[55] = SYNC_FILE,	// fcntl
	[221] = SYNC_FILE,	// fcntl64
};

enum sync_type sync_type_of_call(uint64_t number)
{
	return (number < COUNT_OF(type_by_call) ? type_by_call[number] : 0) ?: SYNC_SYSTEM_CALL;
}

enum sync_type sync_type_of_i386_call(uint64_t number, uint64_t first_argument)
{
	// One call serves all of System V's, and its first argument says which.
	enum { IPC = 117, SEMOP = 1, SEMTIMEDOP = 4 };
	if (number == IPC && (first_argument == SEMOP || first_argument == SEMTIMEDOP))
		return SYNC_SEMAPHORE;
	return (number < COUNT_OF(type_by_i386_call) ? type_by_i386_call[number] : 0)
		       ?: SYNC_SYSTEM_CALL;
}
