// frugal quiet|locked|confined|locks prints the KiB that it has mapped and locked.
//   quiet     computes and sleeps
//   locked    locks all its memory, and then has 24 threads at once that compute and sleep
//   confined  has those threads after it has forbidden mremap
//   locks     makes 20,000 mutexes, and then one in make_last, which it waits for
#include "truth.h"
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { THREADS = 24, STACK_BYTES = 128 << 10, MUTEXES = 20000 };

static pthread_barrier_t all_slept;

static void compute_and_sleep(void)
{
	for (double end = cpu_now() + 0.02; cpu_now() < end;)
		BURN(100000);
	usleep(2000);
}

static void *work(void *unused)
{
	compute_and_sleep();
	pthread_barrier_wait(&all_slept);
	return unused;
}

static void run_threads(void)
{
	pthread_t threads[THREADS];
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_BYTES);
	pthread_barrier_init(&all_slept, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], &small, work, NULL) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void forbid_mremap(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mremap, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_munlock, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = {sizeof(rules) / sizeof(*rules), rules};
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
	CHECK(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) == 0);
}

NAMED void make_last(pthread_mutex_t *mutex)
{
	CHECK(pthread_mutex_init(mutex, NULL) == 0);
}

static void wait_for_last_of_many(void)
{
	pthread_mutex_t *mutexes = calloc(MUTEXES + 1, sizeof(*mutexes)), *last = mutexes + MUTEXES;
	for (int i = 0; i < MUTEXES; i++)
		pthread_mutex_init(&mutexes[i], NULL);
	make_last(last);
	pthread_mutex_lock(last);
	struct timespec end = {time(NULL) + 2};
	CHECK(pthread_mutex_timedlock(last, &end) == ETIMEDOUT);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	if (strcmp(argv[1], "locked") == 0)
		CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
	if (strcmp(argv[1], "confined") == 0)
		forbid_mremap();
	if (strcmp(argv[1], "quiet") == 0)
		compute_and_sleep();
	else if (strcmp(argv[1], "locks") == 0)
		wait_for_last_of_many();
	else
		run_threads();
	FILE *status = fopen("/proc/self/status", "r");
	for (char line[256]; fgets(line, sizeof(line), status);) {
		if (strncmp(line, "VmSize:", 7) == 0 || strncmp(line, "VmLck:", 6) == 0)
			printf("%ld\n", strtol(line + 7, NULL, 10));
	}
}
