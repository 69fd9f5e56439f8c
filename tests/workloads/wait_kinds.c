/* Waits once in each way, from a function named after it, while another thread ends the wait.
 * Right answer: each has the printed time, under its own function and object. */
#include "truth.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
sem_t tickets;
pthread_barrier_t meeting;
atomic_int bare_word;
struct {
	char before[256];
	pthread_mutex_t lock;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

static pthread_mutex_t *heap_lock;
static int pipe_ends[2], socket_ends[2], held_file, wanted_file;
static atomic_int is_held;

INLINE void linger(void)
{
	is_held = 1;
	for (double end = wall_now() + 0.05 * scale; wall_now() < end;)
		BURN(1000);
}

/* Bypasses libc, as Go and libgomp do. */
INLINE void futex(atomic_int *word, long operation, long value)
{
	long result = SYS_futex;
#ifdef __i386__
	__asm__ volatile("int $0x80"
			 : "+a"(result)
			 : "b"(word), "c"(operation), "d"(value), "S"(0)
			 : "memory");
#else
	register long timeout __asm__("r10") = 0;
	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(word), "S"(operation), "d"(value), "r"(timeout)
			 : "rcx", "r11", "memory");
#endif
}

/* The waiter is named first. The other thread runs the last argument, which must call linger. */
#define KIND(name, call, ...)                                                                      \
	NAMED void *end_##name(void *unused)                                                       \
	{                                                                                          \
		__VA_ARGS__;                                                                       \
		NO_TAIL();                                                                         \
		return unused;                                                                     \
	}                                                                                          \
	NAMED void wait_##name(void)                                                               \
	{                                                                                          \
		pthread_t other;                                                                   \
		struct waiting waited = {0};                                                       \
		is_held = 0;                                                                       \
		CHECK(pthread_create(&other, NULL, end_##name, NULL) == 0);                        \
		while (!is_held)                                                                   \
			sched_yield();                                                             \
		ADD_WAIT(waited, call);                                                            \
		while (pthread_tryjoin_np(other, NULL))                                            \
			sched_yield();                                                             \
		truth_wait("wait_" #name, waited);                                                 \
	}

static char byte;

/* Its unlock is a jump, so it is not on the stack then. */
__attribute__((noinline)) void hold_and_leave(void)
{
	pthread_mutex_lock(&registry.lock);
	linger();
	pthread_mutex_unlock(&registry.lock);
}

NAMED void make_heap_lock(void)
{
	heap_lock = malloc(sizeof(*heap_lock));
	truth("line", "heap_lock", __LINE__ + 1);
	CHECK(pthread_mutex_init(heap_lock, NULL) == 0);
}

INLINE void wait_for_child(void)
{
	pid_t child = fork();
	if (!child) {
		linger();
		_exit(0);
	}
	CHECK(waitpid(child, NULL, 0) == child);
}

KIND(rwlock, pthread_rwlock_rdlock(&table_lock), pthread_rwlock_wrlock(&table_lock), linger(),
     pthread_rwlock_unlock(&table_lock))
KIND(heap, pthread_mutex_lock(heap_lock), pthread_mutex_lock(heap_lock), linger(),
     pthread_mutex_unlock(heap_lock))
KIND(member, pthread_mutex_lock(&registry.lock), hold_and_leave())
KIND(semaphore, sem_wait(&tickets), linger(), sem_post(&tickets))
KIND(barrier, pthread_barrier_wait(&meeting), linger(), pthread_barrier_wait(&meeting))
KIND(futex, futex(&bare_word, FUTEX_WAIT_PRIVATE, 0), linger(), bare_word = 1,
     futex(&bare_word, FUTEX_WAKE_PRIVATE, 1))
KIND(pipe, CHECK(read(pipe_ends[0], &byte, 1) == 1), linger(),
     CHECK(write(pipe_ends[1], "x", 1) == 1))
KIND(socket, CHECK(read(socket_ends[0], &byte, 1) == 1), linger(),
     CHECK(write(socket_ends[1], "x", 1) == 1))
KIND(poll, poll(&(struct pollfd){pipe_ends[0], POLLIN}, 1, -1), linger(),
     CHECK(write(pipe_ends[1], "x", 1) == 1))
KIND(file, flock(wanted_file, LOCK_EX), flock(held_file, LOCK_EX), linger(),
     flock(held_file, LOCK_UN))
KIND(child, wait_for_child(), is_held = 1)

NAMED void *linger_main(void *unused)
{
	linger();
	return unused;
}

NAMED void wait_join(void)
{
	pthread_t other;
	struct waiting waited = {0};
	CHECK(pthread_create(&other, NULL, linger_main, NULL) == 0);
	ADD_WAIT(waited, pthread_join(other, NULL));
	truth_wait("wait_join", waited);
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	make_heap_lock();
	CHECK(sem_init(&tickets, 0, 0) == 0 && pthread_barrier_init(&meeting, NULL, 2) == 0);
	CHECK(pipe(pipe_ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, socket_ends) == 0);
	CHECK((held_file = open("lock file", O_CREAT | O_RDONLY, 0600)) >= 0);
	CHECK((wanted_file = open("lock file", O_RDONLY)) >= 0);
	wait_rwlock(), wait_heap(), wait_member(), wait_semaphore(), wait_barrier(), wait_futex();
	wait_pipe(), wait_socket(), wait_poll(), wait_file(), wait_child(), wait_join();
	return truth_done();
}
