/* old_kernel CMD ARGS... runs a command as if on Linux 4.18, which lacks all that 5.4 does. Later
 * system calls, flags and perf_event attributes fail as they did there, and /proc/PID/status lacks
 * Seccomp_filters. It works for static programs too. At the end it says on standard error how many
 * attributes it refused. */
#include "truth.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
	LAST_CALL = SYS_rseq,
	LAST_ADVICE = MADV_KEEPONFORK,
	LAST_CAPABILITY = 37,
	LAST_PRCTL = PR_SET_SPECULATION_CTRL,
	LAST_SEAL = F_SEAL_WRITE,
	LAST_MEMFD_FLAG = MFD_HUGETLB,
	ATTRIBUTE_FLAGS = 29,
	ATTRIBUTE_BYTES = PERF_ATTR_SIZE_VER5,
};

static int listener;
static sem_t has_listener;
static _Atomic int refused_attributes;

static void copy_from(pid_t tid, uint64_t address, void *into, size_t size)
{
	process_vm_readv(tid, &(struct iovec){into, size}, 1,
			 &(struct iovec){(void *)address, size}, 1, 0);
}

static int judge_event(const struct seccomp_notif *call)
{
	union {
		struct perf_event_attr attr;
		uint64_t words[64];
	} given = {0};
	copy_from(call->pid, call->data.args[0], &given, sizeof(given));
	for (size_t i = ATTRIBUTE_BYTES / 8; i < given.attr.size / 8 && i < 64; i++) {
		if (given.words[i])
			return E2BIG;
	}
	uint64_t flags = given.words[offsetof(struct perf_event_attr, read_format) / 8 + 1];
	if (flags >> ATTRIBUTE_FLAGS || given.attr.read_format >= 2 * PERF_FORMAT_GROUP ||
	    given.attr.sample_type >= 2 * PERF_SAMPLE_PHYS_ADDR)
		return EINVAL;
	return given.attr.type == PERF_TYPE_SOFTWARE && given.attr.config > PERF_COUNT_SW_BPF_OUTPUT
		       ? ENOENT
		       : 0;
}

// Whether the call was for a status file, and has been answered.
static int answer_with_status(const struct seccomp_notif *call)
{
	char path[64] = "", *line = NULL;
	copy_from(call->pid, call->data.args[1], path, sizeof(path) - 1);
	if (strncmp(path, "/proc/", 6) != 0 || strcmp(strrchr(path, '/'), "/status") != 0)
		return 0;
	if (strstr(path, "self/"))
		sprintf(path, "/proc/%d/status", call->pid);
	FILE *real = fopen(path, "r");
	if (!real)
		return 0;
	int copy = memfd_create("status", 0);
	for (size_t room = 0; getline(&line, &room, real) > 0;)
		dprintf(copy, "%s", strstr(line, "Seccomp_filters") ? "" : line);
	lseek(copy, 0, SEEK_SET);
	ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD,
	      &(struct seccomp_notif_addfd){call->id, SECCOMP_ADDFD_FLAG_SEND, copy, 0, O_CLOEXEC});
	free(line);
	fclose(real);
	close(copy);
	return 1;
}

static void *supervise(void *unused)
{
	sem_wait(&has_listener);
	for (;;) {
		struct seccomp_notif call = {0};
		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) ||
		    (call.data.nr == SYS_openat && answer_with_status(&call)))
			continue;
		int errnum = call.data.nr == SYS_openat ? 0 : judge_event(&call);
		refused_attributes += errnum != 0;
		struct seccomp_notif_resp answer = {call.id, 0, -errnum,
						    errnum ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
	return unused;
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF(field, test, value, steps) LOAD(field), BPF_JUMP(BPF_JMP | test, value, 0, steps)
#define THEN(verdict) BPF_STMT(BPF_RET, verdict)
#define INVALID THEN(SECCOMP_RET_ERRNO | EINVAL)

int main(int argc, char **argv)
{
	struct sock_filter rules[] = {
		IF(nr, BPF_JGT, LAST_CALL, 1),
		THEN(SECCOMP_RET_ERRNO | ENOSYS),
		IF(nr, BPF_JEQ, SYS_madvise, 3),
		IF(args[2], BPF_JGT, LAST_ADVICE, 1),
		INVALID,
		IF(nr, BPF_JEQ, SYS_memfd_create, 3),
		IF(args[1], BPF_JGE, 2 * LAST_MEMFD_FLAG, 1),
		INVALID,
		IF(nr, BPF_JEQ, SYS_fcntl, 5),
		IF(args[1], BPF_JEQ, F_ADD_SEALS, 3),
		IF(args[2], BPF_JGE, 2 * LAST_SEAL, 1),
		INVALID,
		IF(nr, BPF_JEQ, SYS_prctl, 8),
		IF(args[0], BPF_JGT, LAST_PRCTL, 1),
		INVALID,
		IF(args[0], BPF_JEQ, PR_CAPBSET_READ, 3),
		IF(args[1], BPF_JGT, LAST_CAPABILITY, 1),
		INVALID,
		IF(nr, BPF_JEQ, SYS_perf_event_open, 1),
		THEN(SECCOMP_RET_USER_NOTIF),
		IF(nr, BPF_JEQ, SYS_openat, 3),
		IF(args[2], BPF_JEQ, O_RDONLY | O_CLOEXEC, 1),
		THEN(SECCOMP_RET_USER_NOTIF),
		THEN(SECCOMP_RET_ALLOW),
	};
	// The filter is the main thread's alone.
	pthread_t supervisor;
	CHECK(argc > 1 && sem_init(&has_listener, 0, 0) == 0);
	CHECK(pthread_create(&supervisor, NULL, supervise, NULL) == 0);
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
	listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
			   &(struct sock_fprog){sizeof(rules) / sizeof(*rules), rules});
	CHECK(listener >= 0 && sem_post(&has_listener) == 0);
	pid_t child = fork();
	if (child == 0)
		CHECK(execvp(argv[1], argv + 1) == 0);
	int status;
	CHECK(waitpid(child, &status, 0) == child);
	fprintf(stderr, "old_kernel refused %d attributes\n", refused_attributes);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
