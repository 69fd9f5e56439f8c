#include "collect/sampler/perf_events.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "collect/os/container.h"
#include "collect/os/cpu.h"
#include "collect/os/lock_allowance.h"
#include "collect/perf/perf_access.h"
#include "collect/perf/perf_decode.h"

#include <errno.h>
#include <sys/ioctl.h>

// A ring should last this long without being drained.
#define RING_SPAN_NS (60 * NS_PER_MS)
#define LEAST_BURST_PERIOD_NS (50 * NS_PER_US)

enum {
	SPARE_DESCRIPTORS = 8,
	MOST_RING_BYTES = 8 << 20,
	MOST_SWITCH_RING_BYTES = 32 << 20,
	LEAST_RING_BYTES = 64 << 10,
	ALL_RINGS_BYTES = 128 << 20,
	TRACKING_RING_FRACTION = 16,
	// A lost record of a switch spoils a wait's length.
	WAITS_TRACKING_RING_FRACTION = 2,
	LEAST_TRACKING_RING_BYTES = 32 << 10,
	MOST_TRACKING_RING_BYTES = 2 << 20,
	LEAST_COPY_BYTES = 4 << 10,
	MOST_COPY_BYTES = 63 << 10,
	SWITCH_COPY_BYTES = 8 << 10,
	// In a program that Kelvin starts, its library sends the stacks that are deeper.
	LAUNCHED_SWITCH_COPY_BYTES = 4 << 10,
	BURST_SPEEDUP = 5,
	MOST_BUSY_SOURCES = 8,
};

static void unmap_rings(struct perf_events *events)
{
	vec_for_each(ring, &events->rings)
		perf_ring_deinit(&ring->ring);
	events->rings.count = 0;
}

// A ring belongs to an idle event on the collector itself, and so outlasts every target.
static int map_ring(struct perf_events *events, int cpu, enum ring_use use, size_t bytes)
{
	struct perf_event_attr attr = perf_attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	attr.watermark = 1;
	attr.wakeup_watermark = (uint32_t)perf_ring_watermark(bytes);
	int fd = perf_open(&attr, 0, cpu);
	if (fd < 0)
		return errno;
	vec_push(&events->rings, (struct cpu_ring){.cpu = cpu, .use = use});
	return perf_ring_map(&vec_last(&events->rings).ring, fd, bytes);
}

static size_t tracking_ring_bytes(size_t bytes, bool needs_switches)
{
	return CLAMP(
		bytes / (needs_switches ? WAITS_TRACKING_RING_FRACTION : TRACKING_RING_FRACTION),
		(size_t)MAX(LEAST_TRACKING_RING_BYTES, getpagesize()),
		(size_t)MOST_TRACKING_RING_BYTES);
}

// For one CPU. Each ring has a page for its header.
static size_t locked_bytes(size_t bytes, bool needs_switches)
{
	return bytes + tracking_ring_bytes(bytes, needs_switches) + 2 * (size_t)getpagesize();
}

static int map_rings(struct perf_events *events, size_t bytes, bool needs_switches)
{
	size_t tracking_bytes = tracking_ring_bytes(bytes, needs_switches);
	scoped_vec struct cpus cpus = {0};
	online_cpus(&cpus);
	vec_for_each(cpu, &cpus) {
		int errnum = map_ring(events, *cpu, RING_TRACKING, tracking_bytes);
		if (errnum || (errnum = map_ring(events, *cpu, RING_SAMPLES, bytes)))
			return errnum;
	}
	return 0;
}

// The kernel does not say how much more may be locked, so the rings halve until it accepts them.
static struct error *map_largest_rings(struct perf_events *events, bool needs_switches,
				       uint32_t local_ranks)
{
	size_t bytes = events->has_switch ? MOST_SWITCH_RING_BYTES : MOST_RING_BYTES;
	size_t cpus = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
	while (bytes > MOST_RING_BYTES / 16 && bytes * cpus * MAX(local_ranks, 1) > ALL_RINGS_BYTES)
		bytes /= 2;
	uint64_t share = lock_allowance_share(local_ranks);
	while (bytes > LEAST_RING_BYTES && locked_bytes(bytes, needs_switches) * cpus > share)
		bytes /= 2;
	for (int errnum; (errnum = map_rings(events, bytes, needs_switches)); bytes /= 2) {
		unmap_rings(events);
		if (errnum != EPERM && errnum != ENOMEM)
			return error_with_hint(
				error_from_errno(errnum, "cannot make sample buffers"),
				"run 'kelvin -self-check'");
		if (bytes == LEAST_RING_BYTES)
			return error_with_hint(
				error_new("cannot lock even %zu KiB a CPU for samples",
					  bytes >> 10),
				"raise 'ulimit -l', or end this user's other collections%s",
				if_contained(LOCKING_CURE));
	}
	return NULL;
}

// A sample takes its whole copy in the ring, however shallow the stack.
static uint32_t copy_bytes(const struct sampling_plan *plan, size_t ring_bytes, int64_t period_ns)
{
	// The periods of the CPU's events are meant to give about as many samples as the timer.
	int64_t sources = 1;
	vec_for_each(event, &plan->events)
		sources += event->period && event->run == plan->run && sources < MOST_BUSY_SOURCES;
	int64_t fitting = (int64_t)ring_bytes * period_ns / RING_SPAN_NS / sources;
	int64_t bytes = plan->stack_bytes ? MIN(plan->stack_bytes, (uint32_t)MOST_COPY_BYTES)
					  : CLAMP(fitting, LEAST_COPY_BYTES, MOST_COPY_BYTES);
	return (uint32_t)(MIN(bytes, (int64_t)ring_bytes / 4) + 7) / 8 * 8;
}

static struct perf_event_attr timer_attr(const struct sampling_plan *plan, size_t ring_bytes,
					 int64_t period_ns, bool sample_kernel)
{
	struct perf_event_attr attr = perf_attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	attr.sample_period = (uint64_t)period_ns;
	attr.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			    PERF_SAMPLE_STACK_USER;
	attr.exclude_kernel = attr.exclude_callchain_kernel = !sample_kernel;
	attr.exclude_idle = 1;
	attr.sample_stack_user = copy_bytes(plan, ring_bytes, period_ns);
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
	TRY(map_largest_rings(events, plan->needs_switches, plan->local_ranks));
	size_t ring_bytes = events->rings.items[RING_SAMPLES].ring.data_bytes;
	int64_t burst_ns = plan->interval_ns / BURST_SPEEDUP;
	// A CPU's own timer runs on from thread to thread, so it needs no help with short ones.
	events->has_burst = !plan->whole_system && burst_ns >= LEAST_BURST_PERIOD_NS;
	events->attrs[ROLE_TRACKING] = tracking_attr();
	events->attrs[ROLE_STEADY] = timer_attr(plan, ring_bytes, plan->interval_ns, sample_kernel);
	events->attrs[ROLE_BURST] = timer_attr(plan, ring_bytes, burst_ns, sample_kernel);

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
	unmap_rings(events);
	vec_deinit(&events->rings);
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
