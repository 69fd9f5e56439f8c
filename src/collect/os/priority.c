#include "collect/os/priority.h"

#include "base/clock.h"
#include "base/macros.h"
#include "collect/os/procfs.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

// From Linux 6.12, a thread that wakes goes before those that have longer turns. The usual ones
// last 0.7 ms or more.
#define TURN_NS (300 * NS_PER_US)

// Unlike a real-time policy, this leaves every other thread a share, whatever the collector does.
enum { NICE_STEPS = 20, LEAST_NICE = -20, BEARABLE_RIVALS = 8 };
#define WEIGHT_PER_STEP 1.25

// The first version of the kernel's struct sched_attr, which only recent C libraries declare.
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t turn_ns, deadline_ns, period_ns;
};

// A handler of fork takes no argument.
static struct {
	struct scheduling usual;
	unsigned depth;
	bool is_changed, has_share;
	atomic_int steps; // below the usual nice value
} state;
static _Thread_local int own_steps = -1;

static bool schedule_as(struct scheduling wanted)
{
	return syscall(SYS_sched_setattr, 0, &wanted, 0) == 0;
}

static bool read_scheduling(struct scheduling *found)
{
	return syscall(SYS_sched_getattr, 0, found, sizeof(*found), 0) == 0;
}

// The kernel reports its default turn as if it had been asked for, so the default is tried first.
static void return_to_usual(void)
{
	if (!state.is_changed)
		return;
	state.is_changed = state.has_share = false;
	struct scheduling plain = state.usual;
	plain.turn_ns = 0;
	if (!schedule_as(plain) || !read_scheduling(&plain) || plain.turn_ns != state.usual.turn_ns)
		schedule_as(state.usual);
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, return_to_usual);
}

static bool take_steps(int steps)
{
	struct scheduling wanted = state.usual;
	wanted.turn_ns = TURN_NS;
	wanted.nice = MAX(wanted.nice - steps, LEAST_NICE);
	own_steps = steps;
	return schedule_as(wanted);
}

bool priority_raise(void)
{
	// Whoever chose another policy for Kelvin meant it.
	if (state.depth++ || !read_scheduling(&state.usual) || state.usual.policy != SCHED_OTHER)
		return state.has_share;
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, watch_forks);
	state.steps = NICE_STEPS;
	state.has_share = state.usual.nice > LEAST_NICE && take_steps(NICE_STEPS);
	state.is_changed = state.has_share || take_steps(0);
	return state.has_share;
}

void priority_fit(size_t rivals)
{
	int steps = 0;
	for (double borne = BEARABLE_RIVALS; borne < (double)rivals && steps < NICE_STEPS; steps++)
		borne *= WEIGHT_PER_STEP;
	state.steps = steps;
	priority_follow();
}

void priority_follow(void)
{
	int steps = state.steps;
	if (state.has_share && steps != own_steps)
		take_steps(steps);
}

void priority_restore(void)
{
	if (!--state.depth)
		return_to_usual();
}

void own_cpus(struct cpus *cpus)
{
	cpu_set_t set[MOST_CPUS / CPU_SETSIZE];
	cpus->count = 0;
	if (sched_getaffinity(0, sizeof(set), set)) {
		online_cpus(cpus);
		return;
	}
	for (int cpu = 0, count = CPU_COUNT_S(sizeof(set), set); (int)cpus->count < count; cpu++) {
		if (CPU_ISSET_S(cpu, sizeof(set), set))
			vec_push(cpus, cpu);
	}
}

void keep_to_cpus(const int *cpus, size_t count)
{
	cpu_set_t set[MOST_CPUS / CPU_SETSIZE] = {0};
	for (size_t i = 0; i < count; i++)
		CPU_SET_S(cpus[i], sizeof(set), set);
	sched_setaffinity(0, sizeof(set), set);
}
