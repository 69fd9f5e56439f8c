#include "collect/sampler/perf_events.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "collect/os/cpu.h"
#include "collect/perf/perf_access.h"
#include "collect/perf/perf_decode.h"
#include "collect/sampler/interval.h"

#include <errno.h>
#include <sys/ioctl.h>

#define LEAST_BURST_PERIOD_NS (50 * NS_PER_US)

enum {
	SPARE_DESCRIPTORS = 8,
	MOST_OPTIONAL_DESCRIPTORS = 2048, // more would delay an attach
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

static void report_tasks(struct perf_event_attr *attr)
{
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
}

bool perf_events_are_inherited(const struct perf_events *events)
{
	return events->attrs[ROLE_STEADY].inherit;
}

static void make_inherited(struct perf_event_attr *attr, const struct sampling_plan *plan)
{
	attr->inherit = 1;
	attr->inherit_thread = !plan->follow_children;
	// Before Linux 5.13, children are sampled too, and their records dropped.
	if (attr->inherit_thread && perf_try(attr))
		attr->inherit_thread = 0;
}

static void make_attrs(struct perf_events *events, const struct sampling_plan *plan,
		       bool sample_kernel)
{
	enum event_layout layout = events->choice.layout;
	bool inherits = !plan->whole_system && layout != LAYOUT_CPU_TIMERS;
	bool on_exec = inherits && plan->is_launch;
	struct perf_event_attr *tracking = &events->attrs[ROLE_TRACKING];
	struct perf_event_attr *steady = &events->attrs[ROLE_STEADY];

	*steady = timer_attr(plan, &events->rings, plan->interval_ns, sample_kernel);
	steady->enable_on_exec = on_exec && !plan->start_paused;
	events->attrs[ROLE_SWITCH] = switch_attr(plan, *steady);
	int64_t burst_ns = plan->interval_ns / BURST_SPEEDUP;
	events->has_burst = inherits && burst_ns >= LEAST_BURST_PERIOD_NS;
	events->attrs[ROLE_BURST] = timer_attr(plan, &events->rings, burst_ns, sample_kernel);
	events->attrs[ROLE_BURST].disabled = 0;

	*tracking = perf_attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	tracking->disabled = tracking->enable_on_exec = on_exec;
	tracking->context_switch = layout != LAYOUT_CPU_TIMERS;
	report_tasks(layout == LAYOUT_ONE_TIMER ? steady : tracking);
	// During an attach, no mapping may slip between /proc and the events.
	steady->disabled = layout != LAYOUT_ONE_TIMER || on_exec;
	// Switches say nothing once a pause has hidden some of them.
	events->has_tracking =
		!events->choice.filter && !(layout == LAYOUT_ONE_TIMER && plan->start_paused);
	for (size_t role = 0; role < EVENT_ROLES && inherits; role++)
		make_inherited(&events->attrs[role], plan);
}

static uint64_t lost_samples_of(const struct perf_events *events, enum event_role role)
{
	uint64_t lost = 0;
	vec_for_each(fd, &events->fds[role]) {
		struct {
			uint64_t value, lost;
		} counts;
		if (read(*fd, &counts, sizeof(counts)) == sizeof(counts))
			lost += counts.lost;
	}
	return lost;
}

static void close_role(struct perf_events *events, enum event_role role)
{
	vec_for_each(fd, &events->fds[role])
		close(*fd);
	vec_deinit(&events->fds[role]);
}

void perf_events_close(struct perf_events *events, enum event_role role)
{
	if (role == ROLE_TRACKING)
		events->has_tracking = false;
	else
		events->lost_by_closed += lost_samples_of(events, role);
	close_role(events, role);
}

static struct error *set_up(struct perf_events *events, const struct sampling_plan *plan,
			    bool sample_kernel)
{
	struct target_filter *filter = events->choice.filter;
	TRY(cpu_rings_map(&events->rings,
			  &(struct ring_request){plan, &events->choice.cpus, filter,
						 .samples_switches = events->has_switch}));
	make_attrs(events, plan, sample_kernel);
	if (!filter)
		return NULL;
	int errnum = perf_events_add(events, -1);
	if (!errnum && plan->is_launch)
		errnum = target_filter_add_at_exec(filter, plan->roots.items[0]);
	return errnum ? error_from_errno(errnum, "cannot open the CPUs' timers") : NULL;
}

struct error *perf_events_init(struct perf_events *events, const struct sampling_plan *plan,
			       bool sample_kernel)
{
	*events = (struct perf_events){.has_switch = plan->needs_switches && sample_kernel,
				       .asked_interval_ns = plan->asked_interval_ns};
	layout_choose(plan, &events->choice);
	scoped_error struct error *err = set_up(events, plan, sample_kernel);
	if (!err || !events->choice.filter)
		return take_pointer(&err);
	close_role(events, ROLE_STEADY);
	cpu_rings_deinit(&events->rings);
	layout_fall_back(plan, &events->choice, err);
	return set_up(events, plan, sample_kernel);
}

void perf_events_deinit(struct perf_events *events)
{
	for (enum event_role role = 0; role < EVENT_ROLES; role++)
		close_role(events, role);
	cpu_rings_deinit(&events->rings);
	layout_choice_deinit(&events->choice);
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
	struct perf_event_attr attr = events->attrs[role];
	if (role == ROLE_STEADY && tid < 0 && events->asked_interval_ns)
		attr.sample_period = (uint64_t)interval_of_next_cpu(events->asked_interval_ns,
								    (int64_t)attr.sample_period,
								    &events->interval_turn);
	int fd = open_leaving_spares(&attr, tid, ring->cpu);
	if (fd < 0)
		return errno;
	vec_push(&events->fds[role], fd);
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->ring.fd))
		return errno;
	return events->choice.filter ? target_filter_guard(events->choice.filter, fd) : 0;
}

static int add_role(struct perf_events *events, enum event_role role, pid_t tid)
{
	vec_for_each(ring, &events->rings) {
		if ((role == ROLE_TRACKING) != (ring->use == RING_TRACKING))
			continue;
		int errnum = add_event(events, role, tid, ring);
		if (errnum == EMFILE && role == ROLE_STEADY && events->has_tracking &&
		    events->choice.layout == LAYOUT_ONE_TIMER) {
			perf_events_close(events, ROLE_TRACKING);
			errnum = add_event(events, role, tid, ring);
		}
		if (errnum)
			return errnum;
	}
	return 0;
}

int perf_events_add(struct perf_events *events, pid_t tid)
{
	int errnum = events->has_tracking ? add_role(events, ROLE_TRACKING, tid) : 0;
	if (events->choice.layout == LAYOUT_ONE_TIMER &&
	    (errnum == EMFILE || events->fds[ROLE_TRACKING].count > MOST_OPTIONAL_DESCRIPTORS)) {
		perf_events_close(events, ROLE_TRACKING);
		errnum = 0;
	}
	errnum = errnum ?: add_role(events, ROLE_STEADY, tid);
	return !errnum && events->has_switch ? add_role(events, ROLE_SWITCH, tid) : errnum;
}

// A thread has it on all CPUs, or on none.
int perf_events_add_burst(struct perf_events *events, pid_t tid)
{
	size_t before = events->fds[ROLE_BURST].count;
	int errnum = add_role(events, ROLE_BURST, tid);
	while (errnum && events->fds[ROLE_BURST].count > before)
		close(events->fds[ROLE_BURST].items[--events->fds[ROLE_BURST].count]);
	return errnum;
}

bool perf_events_have_ended(const struct perf_events *events)
{
	vec_for_each(fd, &events->fds[ROLE_STEADY]) {
		struct pollfd event = {*fd};
		if (poll(&event, 1, 0) <= 0)
			return false;
	}
	return true;
}

void perf_events_switch(const struct perf_events *events, enum event_role role, bool on)
{
	vec_for_each(fd, &events->fds[role])
		ioctl(*fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t perf_events_lost_samples(const struct perf_events *events)
{
	uint64_t lost = events->lost_by_closed;
	for (enum event_role role = ROLE_STEADY; role < EVENT_ROLES; role++)
		lost += lost_samples_of(events, role);
	return lost;
}
