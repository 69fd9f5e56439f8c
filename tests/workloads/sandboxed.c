// sandboxed prctl|seccomp|strict|lenient [PROGRAM] confines itself, and then waits, forks and calls
// tick; or it runs the program. The filter kills on calls that only a profiler would make. The
// lenient one kills on a call that nobody makes.
// Right answer: it prints "done" and exits with 0.
#include "truth.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define KILL_ON(number)                                                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),                                         \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

enum { WANTED = 2 }; // glibc's mark of a waiter

pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;

NAMED void tick(void)
{
	BURN(10);
}

static void confine(const char *way)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		// Hides the numbers from a reader that does not run the filter.
		BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, strcmp(way, "lenient") ? 0 : 10000),
		KILL_ON(SYS_socket),
		KILL_ON(SYS_gettid),
		KILL_ON(SYS_mremap),
		KILL_ON(SYS_fstat),
		KILL_ON(SYS_memfd_create),
		KILL_ON(SYS_process_vm_readv),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {sizeof(rules) / sizeof(*rules), rules};
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
	// As libseccomp does, to see what the kernel has.
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1L, NULL) < 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0L, NULL) < 0);
	if (strcmp(way, "strict") == 0)
		CHECK(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_STRICT) == 0);
	else if (strcmp(way, "prctl") == 0)
		CHECK(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) == 0);
	else
		CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0L, &filter) == 0);
}

static void *waiter(void *unused)
{
	tick();
	pthread_mutex_lock(&held_lock);
	return unused;
}

static void wait_in_child(void)
{
	pid_t child = fork();
	int status;
	if (child) {
		CHECK(waitpid(child, &status, 0) == child && status == 0);
		return;
	}
	pthread_t thread;
	pthread_mutex_lock(&held_lock);
	CHECK(pthread_create(&thread, NULL, waiter, NULL) == 0);
	do
		usleep(50000);
	while (held_lock.__data.__lock != WANTED);
	usleep(50000);
	pthread_mutex_unlock(&held_lock);
	_exit(pthread_join(thread, NULL));
}

int main(int argc, char **argv)
{
	if (argc > 1)
		confine(argv[1]);
	if (argc > 2)
		return execv(argv[2], argv + 2);
	tick();
	if (argc == 1 || strcmp(argv[1], "strict") != 0)
		wait_in_child();
	syscall(SYS_exit, write(STDOUT_FILENO, "done\n", 5) != 5);
}
