/* Names its thread through ITT for each of two jobs, and through the kernel in between.
 * Right answer: each of ITT's names has the printed CPU time. */
#include "truth.h"

#include <ittnotify.h>
#include <sys/prctl.h>

NAMED void job(const char *name)
{
	double used = 0;
	__itt_thread_set_name(name);
	ADD_CPU(used, BURN(spins(0.1)));
	truth("cpu", name, used);
	prctl(PR_SET_NAME, "idle");
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	job("the-first-job-of-two");
	job("the-second-job-of-two");
	return truth_done();
}
