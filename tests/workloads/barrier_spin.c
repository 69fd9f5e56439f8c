/* One thread waits at a region's closing barrier, and the other works until the wait has used
 * 0.2 s of CPU time, however busy the machine is. It needs a runtime that spins.
 * Right answer: that time is spinning, and the other thread's is work. */
#include "truth.h"

#include <omp.h>
#include <pthread.h>

NAMED void work_until(clockid_t clock, int64_t end)
{
	while (clock_ns(clock) < end)
		BURN(spins(0.002));
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	pthread_t worker = pthread_self();
	clockid_t waiter = CLOCK_THREAD_CPUTIME_ID;
	double worked = 0;
	omp_set_dynamic(0);
	int64_t before = clock_ns(CLOCK_PROCESS_CPUTIME_ID), started = 0;
#pragma omp parallel num_threads(2)
	{
		if (!pthread_equal(pthread_self(), worker)) {
			CHECK(pthread_getcpuclockid(pthread_self(), &waiter) == 0);
			started = clock_ns(waiter);
		}
#pragma omp barrier
#pragma omp master
		ADD_CPU(worked, work_until(waiter, started + (int64_t)(0.2e9 * scale)));
	}
	// Otherwise the waiter would go on spinning after the last reading.
	CHECK(omp_pause_resource_all(omp_pause_hard) == 0);
	truth("cpu", "spinning", (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before) * 1e-9 - worked);
	truth("cpu", "work_until", worked);
	return truth_done();
}
