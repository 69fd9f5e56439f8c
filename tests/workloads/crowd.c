/* Five threads work and sleep in turns, on however few CPUs.
 * Right answer: each one's running, waiting and preempted time add up to its life. No thread can
 * time its own birth or death, so the life is printed as the least and the most that it can be. */
#include "truth.h"

#include <pthread.h>
#include <unistd.h>

enum { THREADS = 5 };

static struct life {
	pthread_t thread;
	double before_birth, after_birth, before_death, after_death, cpu;
	pid_t tid;
} lives[THREADS];

/* Nothing works while threads are made or joined, which keeps the two bounds close. */
static pthread_barrier_t everyone;

NAMED void *work_and_sleep(void *argument)
{
	struct life *life = argument;
	life->tid = gettid();
	pthread_barrier_wait(&everyone);
	for (long i = scaled(10); i > 0; i--) {
		BURN(spins(0.010));
		usleep(2000 * (life - lives));
	}
	pthread_barrier_wait(&everyone);
	life->cpu = cpu_now();
	life->before_death = wall_now();
	return NULL;
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	CHECK(pthread_barrier_init(&everyone, NULL, THREADS) == 0);
	for (struct life *life = lives; life < lives + THREADS; life++) {
		life->before_birth = wall_now();
		CHECK(pthread_create(&life->thread, NULL, work_and_sleep, life) == 0);
		life->after_birth = wall_now();
	}
	for (struct life *life = lives; life < lives + THREADS; life++) {
		pthread_join(life->thread, NULL);
		life->after_death = wall_now();
	}
	for (struct life *life = lives; life < lives + THREADS; life++) {
		printf("truth shortest %d %f\n", life->tid, life->before_death - life->after_birth);
		printf("truth longest %d %f\n", life->tid, life->after_death - life->before_birth);
		printf("truth cpu %d %f\n", life->tid, life->cpu);
	}
	return truth_done();
}
