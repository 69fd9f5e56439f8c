/* confined CALL works, has the kernel kill it for that system call, and works again, alone and then
 * in a thread and a child. With "strict" it has four calls left, and stays alone.
 * Right answer: it exits with 0. */
#include "truth.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define CALL(name)                                                                                 \
	{                                                                                          \
#name, SYS_##name                                                                  \
	}
static const struct {
	const char *name;
	unsigned number;
} calls[] = {CALL(rt_sigreturn), CALL(clock_gettime), CALL(timer_create),
	     CALL(sigaltstack),	 CALL(getcpu),	      CALL(socket)};

NAMED void *work(void *unused)
{
	BURN(spins(0.03));
	return unused;
}

static void forbid(const char *name)
{
	size_t call = 0;
	while (strcmp(calls[call].name, name) != 0)
		call++;
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[call].number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {sizeof(rules) / sizeof(*rules), rules};
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
	CHECK(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) == 0);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	truth_init(1, argv);
	work(NULL);
	if (strcmp(argv[1], "strict") == 0) {
		CHECK(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_STRICT) == 0);
		syscall(SYS_exit, work(NULL));
	}
	forbid(argv[1]);
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
	work(NULL);
	CHECK(pthread_join(thread, NULL) == 0);
	int status = 0;
	if (fork() == 0)
		_exit(work(NULL) != NULL);
	return wait(&status) < 0 || status;
}
