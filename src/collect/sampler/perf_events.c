#include "collect/sampler/perf_events.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "collect/os/cpu.h"
#include "collect/perf/perf_access.h"
#include "collect/perf/perf_decode.h"

#include <errno.h>
#include <sys/ioctl.h>

#define LEAST_BURST_PERIOD_NS (50 * NS_PER_US)

enum {
	SPARE_DESCRIPTORS = 8,
	SWITCH_COPY_BYTES = 8 << 10,
	// In a program that Kelvin starts, its library sends the stacks that are deeper.
	LAUNCHED_SWITCH_COPY_BYTES = 4 << 10,
	BURST_SPEEDUP = 5,
};

static struct perf_event_attr timer_attr(const struct sampling_plan *plan,
					 const struct cpu_rings *rings, int64_t period_ns,
					 bool sample_kernel)
{
	struct perf_event_attr attr = perf_attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	attr.sample_period = (uint64_t)period_ns;
	attr.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			    PERF_SAMPLE_STACK_USER;
	attr.exclude_kernel = attr.exclude_callchain_kernel = !sample_kernel;
	attr.exclude_idle = 1;
	attr.sample_stack_user = cpu_rings_copy_bytes(rings, plan, period_ns);
	attr.sample_regs_user = perf_unwinding_registers(cpu_arch);
	attr.read_format = READ_FORMAT_LOST; // from Linux 6.0
	if (perf_try(&attr))
		attr.read_format = 0;
	return attr;
}

// Switches may come a hundred times as often as the timer, so their copy is smaller.
static struct perf_event_attr switch_attr(const struct sampling_plan *plan,
					  struct perf_event_attr timer)
{
	timer.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	timer.sample_period = EACH_SWITCH;
	timer.exclude_callchain_kernel = timer.exclude_callchain_user = 1;
	uint32_t bytes = plan->is_launch ? LAUNCHED_SWITCH_COPY_BYTES : SWITCH_COPY_BYTES;
	if (!plan->stack_bytes)
		timer.sample_stack_user = MIN(timer.sample_stack_user, bytes);
	return timer;
}

static struct perf_event_attr tracking_attr(void)
{
	struct perf_event_attr attr = perf_attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.context_switch = 1;
	return attr;
}

struct error *perf_events_init(struct perf_events *events, const struct sampling_plan *plan,
			       bool sample_kernel)
{
	*events = (struct perf_events){.has_switch = plan->needs_switches && sample_kernel};
	scoped_vec struct cpus cpus = {0};
	online_cpus(&cpus);
	TRY(cpu_rings_map(
		&events->rings,
		&(struct ring_request){plan, &cpus, .samples_switches = events->has_switch}));
	int64_t burst_ns = plan->interval_ns / BURST_SPEEDUP;
	// A CPU's own timer runs on from thread to thread, so it needs no help with short ones.
	events->has_burst = !plan->whole_system && burst_ns >= LEAST_BURST_PERIOD_NS;
	events->attrs[ROLE_TRACKING] = tracking_attr();
	events->attrs[ROLE_STEADY] =
		timer_attr(plan, &events->rings, plan->interval_ns, sample_kernel);
	events->attrs[ROLE_BURST] = timer_attr(plan, &events->rings, burst_ns, sample_kernel);

	bool on_exec = plan->is_launch && !plan->whole_system;
	events->attrs[ROLE_TRACKING].disabled = events->attrs[ROLE_TRACKING].enable_on_exec =
		on_exec;
	events->attrs[ROLE_STEADY].enable_on_exec = on_exec && !plan->start_paused;
	events->attrs[ROLE_SWITCH] = switch_attr(plan, events->attrs[ROLE_STEADY]);
	for (size_t role = 0; role < EVENT_ROLES && !plan->whole_system; role++) {
		struct perf_event_attr *attr = &events->attrs[role];
		attr->inherit = 1;
		attr->inherit_thread = !plan->follow_children;
		// Before Linux 5.13, children are sampled too, and their records dropped.
		if (attr->inherit_thread && perf_try(attr))
			attr->inherit_thread = 0;
	}
	return NULL;
}

static void close_role(struct perf_events *events, enum event_role role)
{
	vec_for_each(fd, &events->fds[role])
		close(*fd);
	vec_deinit(&events->fds[role]);
}

void perf_events_deinit(struct perf_events *events)
{
	for (enum event_role role = 0; role < EVENT_ROLES; role++)
		close_role(events, role);
	cpu_rings_deinit(&events->rings);
}

// Files of code and of /proc must still be opened once all the events are.
static int open_leaving_spares(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
	int fd = perf_open(attr, tid, cpu);
	if (fd < 0 || fd < getdtablesize() - SPARE_DESCRIPTORS)
		return fd;
	close(fd);
	errno = EMFILE;
	return -1;
}

static int add_event(struct perf_events *events, enum event_role role, pid_t tid,
		     const struct cpu_ring *ring)
{
	if ((role == ROLE_BURST && !events->has_burst) ||
	    (role == ROLE_SWITCH && !events->has_switch))
		return 0;
	int fd = open_leaving_spares(&events->attrs[role], tid, ring->cpu);
	if (fd < 0 && errno == EMFILE && events->has_burst) {
		events->has_burst = false;
		close_role(events, ROLE_BURST);
		if (role == ROLE_BURST)
			return 0;
		fd = open_leaving_spares(&events->attrs[role], tid, ring->cpu);
	}
	if (fd < 0)
		return errno;
	vec_push(&events->fds[role], fd);
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->ring.fd) ? errno : 0;
}

int perf_events_add(struct perf_events *events, pid_t tid)
{
	vec_for_each(ring, &events->rings) {
		for (enum event_role role = 0; role < EVENT_ROLES; role++) {
			bool is_its_ring = (role == ROLE_TRACKING) == (ring->use == RING_TRACKING);
			int errnum = is_its_ring ? add_event(events, role, tid, ring) : 0;
			if (errnum)
				return errnum;
		}
	}
	return 0;
}

void perf_events_switch(const struct perf_events *events, enum event_role role, bool on)
{
	vec_for_each(fd, &events->fds[role])
		ioctl(*fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t perf_events_lost_samples(const struct perf_events *events)
{
	uint64_t lost = 0;
	for (enum event_role role = ROLE_STEADY; role < EVENT_ROLES; role++) {
		vec_for_each(fd, &events->fds[role]) {
			struct {
				uint64_t value, lost;
			} counts;
			if (read(*fd, &counts, sizeof(counts)) == sizeof(counts))
				lost += counts.lost;
		}
	}
	return lost;
}
