#include "collect/sampler/event_layout.h"

#include "base/cleanup.h"
#include "collect/os/cpuset.h"
#include "collect/os/targets.h"
#include "collect/perf/perf_access.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

// A CPU's timer interrupts every process, so there are only so many of them, and none faster.
#define LEAST_CPU_INTERVAL_NS (200 * NS_PER_US)
enum { SEATS = 4 };

// An abstract socket's name is free again however its holder ends. Returns -1 if all are taken.
static int take_seat(void)
{
	scoped_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	for (int seat = 0; seat < SEATS && fd >= 0; seat++) {
		struct sockaddr_un address = {AF_UNIX};
		int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1,
				      "kelvin-cpu-timers-%d", seat);
		if (!bind(fd, (struct sockaddr *)&address,
			  (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)))
			return take_fd(&fd);
	}
	return -1;
}

static struct error *open_filter(const struct sampling_plan *plan, struct layout_choice *choice)
{
	if (plan->local_ranks > 1)
		return error_new("each rank of the job would add its own");
	if (plan->interval_ns < LEAST_CPU_INTERVAL_NS)
		return error_new("at this interval they would slow other processes");
	TRY(perf_check_whole_system());
	TRY(perf_check_kernel());
	scoped_fd int seat_fd = take_seat();
	if (seat_fd < 0)
		return errno == EADDRINUSE
			       ? error_new("%d other collections have theirs", SEATS)
			       : error_from_errno(errno, "cannot tell how many there are");
	TRY(target_filter_open(plan->follow_children, &choice->filter));
	choice->seat_fd = take_fd(&seat_fd);
	return NULL;
}

static void choose_cpus(const struct sampling_plan *plan, struct layout_choice *choice)
{
	scoped_vec struct pids targets = {0};
	if (!plan->whole_system)
		targets_expand(&plan->roots, plan->follow_children && !plan->is_launch, &targets);
	cpuset_cpus(&targets, &choice->cpus);
	choice->has_all_cpus = choice->cpus.count >= (size_t)sysconf(_SC_NPROCESSORS_ONLN);
}

static void close_filter(struct layout_choice *choice)
{
	target_filter_close(take_pointer(&choice->filter));
	close_fd(&choice->seat_fd);
}

void layout_fall_back(const struct sampling_plan *plan, struct layout_choice *choice,
		      const struct error *why)
{
	close_filter(choice);
	choice->layout = LAYOUT_ONE_TIMER;
	tell(plan->listener, MESSAGE_LOG, "timers are on the threads, not the CPUs: %s",
	     why->message);
}

void layout_choose(const struct sampling_plan *plan, struct layout_choice *choice)
{
	*choice = (struct layout_choice){LAYOUT_FOLLOWING, .seat_fd = -1};
	choose_cpus(plan, choice);
	if (plan->needs_switches || plan->keeps_switches || plan->events.count)
		return;
	scoped_error struct error *why_not = plan->whole_system ? NULL : open_filter(plan, choice);
	choice->layout = LAYOUT_CPU_TIMERS;
	if (why_not)
		layout_fall_back(plan, choice, why_not);
}

void layout_choice_deinit(struct layout_choice *choice)
{
	close_filter(choice);
	vec_deinit(&choice->cpus);
}
