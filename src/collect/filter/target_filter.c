// Loads and steers hooks.bpf.c. The kernel fits the hooks to its own structures, so this needs no
// library. Only descriptors hold them, and they go with Kelvin however it ends.
#include "collect/filter/target_filter.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "collect/filter/filter_state.h"
#include "collect/filter/sifted_ring.h"
#include "collect/os/container.h"
#include "collect/os/procfs.h"
#include "collect/perf/perf_access.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

// It needs the headers above.
#include "collect/filter/hooks.skel.h"

struct filtered_cpu {
	void *hidden; // the kernel keeps a ring only while it is mapped
	size_t hidden_bytes;
	struct sifted_ring sifted;
};

struct target_filter {
	struct hooks *hooks;
	VEC(int) links; // to tracepoints
	struct filter_state *state;
	struct filtered_cpu *cpus;
	uint32_t cpu_count; // with those that are offline, below the last that is not
};

static struct error *with_privileges(struct error *err)
{
	return error_with_hint(
		err, "run Kelvin as root, or with CAP_BPF and CAP_PERFMON%s",
		if_contained("; start the container with '--cap-add BPF --cap-add PERFMON'"));
}

static struct error *explain_refusal(int errnum)
{
	struct error *err = error_from_errno(errnum, "the kernel refused the BPF filter");
	return errnum == EPERM
		       ? with_privileges(err)
		       : error_with_hint(
				 err, "use Linux 5.17 or later, built with CONFIG_DEBUG_INFO_BTF");
}

// Gives the program's result, which is 0 or an errno value.
static int run(struct bpf_prog_desc program, uint64_t first, uint64_t second, uint64_t third)
{
	uint64_t arguments[] = {first, second, third};
	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = (uint32_t)program.prog_fd;
	attr.test.ctx_in = (uintptr_t)arguments;
	attr.test.ctx_size_in = sizeof(arguments);
	return skel_sys_bpf(BPF_PROG_TEST_RUN, &attr, sizeof(attr)) ? errno : (int)attr.test.retval;
}

static void unmap_hidden_rings(struct target_filter *filter)
{
	for (uint32_t cpu = 0; cpu < filter->cpu_count; cpu++) {
		struct filtered_cpu *own = &filter->cpus[cpu];
		if (!own->hidden)
			continue;
		run(filter->hooks->progs.kelvin_use_ring, cpu, 0, 0);
		munmap(take_pointer(&own->hidden), own->hidden_bytes);
	}
}

// While the caller can still choose another way.
static struct error *try_a_ring(struct target_filter *filter)
{
	scoped(perf_ring) struct perf_ring ring = {.fd = -1};
	int errnum = target_filter_map_ring(filter, (int)filter->cpu_count - 1,
					    2 * (size_t)getpagesize(), &ring);
	unmap_hidden_rings(filter);
	return errnum ? explain_refusal(errnum) : NULL;
}

static struct error *attach(struct target_filter *filter, const char *tracepoint,
			    struct bpf_prog_desc hook)
{
	int programs[] = {hook.prog_fd, filter->hooks->progs.kelvin_idle.prog_fd};
	for (size_t i = 0; i < COUNT_OF(programs); i++) {
		int link = skel_raw_tracepoint_open(tracepoint, programs[i]);
		if (link < 0)
			return explain_refusal(errno);
		vec_push(&filter->links, link);
	}
	return NULL;
}

static struct error *load(struct target_filter *filter, bool follows_children)
{
	struct hooks *hooks = filter->hooks = hooks__open();
	if (!hooks)
		return explain_refusal(ENOMEM);
	hooks->maps.hidden_rings.max_entries = filter->cpu_count;
	int status = hooks__load(hooks);
	if (status)
		return explain_refusal(-status);
	void *state = mmap(NULL, sizeof(*filter->state), PROT_READ | PROT_WRITE, MAP_SHARED,
			   hooks->maps.shared.map_fd, 0);
	if (state == MAP_FAILED)
		return explain_refusal(errno);
	filter->state = state;
	filter->state->follows_children = follows_children;
	filter->state->page_shift = (uint32_t)__builtin_ctz((unsigned)getpagesize());
	TRY(try_a_ring(filter));
	TRY(attach(filter, "task_newtask", hooks->progs.kelvin_fork));
	return attach(filter, "sched_process_exit", hooks->progs.kelvin_exit);
}

struct error *target_filter_open(bool follows_children, struct target_filter **filter)
{
	struct error *err = perf_check_whole_system();
	if (err)
		return with_privileges(err);
	scoped_vec struct cpus cpus = {0};
	online_cpus(&cpus);
	struct target_filter *f = xcalloc(1, sizeof(*f));
	f->cpu_count = (uint32_t)vec_last(&cpus) + 1;
	f->cpus = xcalloc(f->cpu_count, sizeof(*f->cpus));
	if ((err = load(f, follows_children)))
		target_filter_close(f);
	else
		*filter = f;
	return err;
}

void target_filter_close(struct target_filter *filter)
{
	if (!filter)
		return;
	// The last goes first, since the kernel also waits where a tracepoint's first hook changes.
	while (filter->links.count)
		close(filter->links.items[--filter->links.count]);
	vec_deinit(&filter->links);
	unmap_hidden_rings(filter);
	hooks__destroy(filter->hooks);
	if (filter->state)
		munmap(filter->state, sizeof(*filter->state));
	free(filter->cpus);
	free(filter);
}

int target_filter_map_ring(struct target_filter *filter, int cpu, size_t data_bytes,
			   struct perf_ring *ring)
{
	*ring = (struct perf_ring){.fd = -1};
	if ((uint32_t)cpu >= filter->cpu_count)
		return ENODEV;
	struct filtered_cpu *own = &filter->cpus[cpu];
	if (own->hidden) // the caller has given up all its rings, and begins again
		unmap_hidden_rings(filter);

	struct perf_event_attr attr = perf_attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	attr.disabled = 0;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.watermark = 1;
	attr.wakeup_watermark = (uint32_t)perf_ring_watermark(data_bytes);
	if ((ring->fd = perf_open(&attr, -1, cpu)) < 0)
		return errno;
	own->hidden_bytes = (size_t)getpagesize() + data_bytes;
	void *hidden = mmap(NULL, own->hidden_bytes, PROT_NONE, MAP_SHARED, ring->fd, 0);
	if (hidden == MAP_FAILED)
		return errno;
	own->hidden = hidden;
	return sifted_ring_map(&own->sifted, ring, data_bytes)
		       ?: run(filter->hooks->progs.kelvin_use_ring, (uint64_t)cpu,
			      (uint64_t)ring->fd, data_bytes);
}

int target_filter_guard(const struct target_filter *filter, int timer_fd)
{
	int program = filter->hooks->progs.kelvin_sample.prog_fd;
	return ioctl(timer_fd, PERF_EVENT_IOC_SET_BPF, program) ? errno : 0;
}

int target_filter_add(struct target_filter *filter, pid_t pid)
{
	return run(filter->hooks->progs.kelvin_add, (uint64_t)pid, false, 0);
}

int target_filter_add_at_exec(struct target_filter *filter, pid_t pid)
{
	return run(filter->hooks->progs.kelvin_add, (uint64_t)pid, true, 0);
}

static void deal_batch(struct target_filter *filter)
{
	const struct filter_state *state = filter->state;
	for (size_t at = 0; at < state->batch_bytes;) {
		const struct sifted *sifted = (const void *)(state->batch + at);
		struct sifted_ring *ring = &filter->cpus[sifted->cpu].sifted;
		if (sifted->record_bytes)
			sifted_ring_write(ring, sifted + 1, sifted->record_bytes);
		else
			sifted_ring_write_loss(ring);
		at += sizeof(*sifted) + sifted->record_bytes;
	}
}

void target_filter_sift(struct target_filter *filter)
{
	struct filter_state *state = filter->state;
	for (state->next_cpu = 0; state->next_cpu < filter->cpu_count;) {
		state->batch_bytes = 0;
		if (run(filter->hooks->progs.kelvin_sift, 0, 0, 0))
			return;
		deal_batch(filter);
	}
}

// The kernel skips a hook on a CPU where another thread was preempted inside it.
static uint64_t skipped_runs(struct bpf_prog_desc program)
{
	struct bpf_prog_info info = {0};
	union bpf_attr attr = {.info = {(uint32_t)program.prog_fd, sizeof(info), (uintptr_t)&info}};
	skel_sys_bpf(BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof(attr.info));
	return info.recursion_misses;
}

uint64_t target_filter_missed(const struct target_filter *filter)
{
	return filter->state->missed_children + skipped_runs(filter->hooks->progs.kelvin_fork);
}
