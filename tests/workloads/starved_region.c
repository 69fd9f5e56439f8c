/* Traps an even OpenMP region that is called imbalanced because its threads take turns on one CPU.
 * Right answer: next to no imbalance, though the thread with the lower priority ends far later. */
#include "truth.h"
#include <omp.h>
#include <sched.h>

NAMED void work_for(double seconds)
{
	for (double end = cpu_now() + seconds; cpu_now() < end;)
		BURN(spins(0.0005));
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	cpu_set_t here;
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	CHECK(sched_setaffinity(0, sizeof(here), &here) == 0);
	struct waiting work[2] = {0};
	double done[2] = {0};
#pragma omp parallel num_threads(2)
	{
		int me = omp_get_thread_num();
		CHECK(nice(6 * me) >= -1);
		ADD_WAIT(work[me], work_for(0.12 * scale));
		done[me] = wall_now();
	}
	truth("wait", "imbalance", imbalance_of(work));
	truth("wait", "by_the_clock", (done[1] - done[0]) / 2);
	return truth_done();
}
