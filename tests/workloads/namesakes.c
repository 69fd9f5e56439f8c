/* Processes take one pid in turn. It needs CAP_SYS_ADMIN.
 * Right answer: each name has the printed CPU time, none of them gained privileges, and there are
 * 23 threads. */
#include "truth.h"

#include <linux/sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { BRIEF_PROCESSES = 20 };

static pid_t used_id;

NAMED void work(const char *name)
{
	double used = 0;
	prctl(PR_SET_NAME, name);
	ADD_CPU(used, BURN(spins(0.15 * scale)));
	truth("cpu", name, used);
	fflush(stdout);
}

static void run_process(const char *name)
{
	struct clone_args arguments = {.exit_signal = SIGCHLD};
	if (used_id)
		arguments.set_tid = (uintptr_t)&used_id, arguments.set_tid_size = 1;
	CHECK((used_id = syscall(SYS_clone3, &arguments, sizeof arguments)) >= 0);
	if (!used_id) {
		if (name)
			work(name);
		usleep(1000);
		_exit(0);
	}
	CHECK(wait(NULL) == used_id);
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	run_process("first");
	run_process("second");
	for (int i = 0; i < BRIEF_PROCESSES; i++)
		run_process(NULL);
	return truth_done();
}
