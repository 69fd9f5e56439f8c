#include "collect/session/capabilities.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "collect/filter/target_filter.h"
#include "collect/os/container.h"
#include "collect/os/platform.h"
#include "collect/perf/perf_access.h"
#include "collect/sampler/perf_events.h"
#include "collect/sampler/signal_probe.h"
#include "collect/session/collection.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define TRIAL_INTERVAL_NS (NS_PER_MS + 1)
#define LONGEST_TRIAL_NS (3 * NS_PER_SECOND)
enum { TRIAL_SAMPLES = 30, AMPLE_RING_BYTES = 512 << 10, AMPLE_THREADS = 250 };

static void __attribute__((noreturn)) spin(pid_t parent)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (volatile unsigned turns = 0; turns++ % 100000 || getppid() == parent;)
		continue;
	_exit(EXIT_SUCCESS);
}

static struct error *sample_child(pid_t child, enum sampler_preference sampler,
				  struct buffer *found)
{
	int trace_fd = memfd_create("trial", MFD_CLOEXEC);
	if (trace_fd < 0)
		return error_from_errno(errno, "cannot make a scratch trace");
	struct sampling_plan plan = {{&child, 1}, .interval_ns = TRIAL_INTERVAL_NS};
	scoped(collection) struct collection collection = {0};
	TRY(collection_open(&collection, &plan, (bool[COLLECTED_ANALYSES]){0}, sampler, trace_fd));
	collection_start(&collection);
	const struct sample_queue *queue = &collection.recorder.queue;
	for (; queue->written_samples < TRIAL_SAMPLES &&
	       monotonic_ns() - collection.started_ns < LONGEST_TRIAL_NS;
	     sleep_ns(TRIAL_INTERVAL_NS / 2))
		collection_work(&collection);
	if (!queue->complete_samples)
		return error_with_hint(
			error_new("it gave %" PRIu64 " samples of a busy child, and no whole stack",
				  queue->written_samples),
			"a sandbox may only imitate it: choose another with -knob sampler=");
	buffer_printf(found, "%" PRIu64 " samples of a busy child, %" PRIu64 " with whole stacks",
		      queue->written_samples, queue->complete_samples);
	return NULL;
}

static struct error *try_sampler(enum sampler_preference sampler, struct buffer *found)
{
	pid_t parent = getpid(), child = fork();
	if (child < 0)
		return error_with_hint(error_from_errno(errno, "cannot start a child"),
				       "raise 'ulimit -u'");
	if (child == 0)
		spin(parent);
	struct error *err = sample_child(child, sampler, found);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return err;
}

static struct error *try_perf_sampler(struct buffer *found)
{
	TRY(perf_check_sampling());
	return try_sampler(PREFER_PERF, found);
}

static struct error *try_signal_sampler(struct buffer *found)
{
	struct error *err = signal_probe();
	buffer_printf(found,
		      "its signals interrupt no call; for dynamic programs that Kelvin starts");
	return err ? error_with_hint(err, "use one of the other samplers") : NULL;
}

static struct error *try_ptrace_sampler(struct buffer *found)
{
	TRY(try_sampler(PREFER_PTRACE, found));
	buffer_printf(found, "; used only with -knob sampler=ptrace");
	if (geteuid() != 0 && kernel_setting("yama/ptrace_scope", 0) > 0)
		buffer_printf(found, "; attaching needs 'sudo sysctl kernel.yama.ptrace_scope=0'");
	return NULL;
}

static struct error *try_kernel_sampling(struct buffer *found)
{
	buffer_printf(found, "time in the kernel gets stacks");
	return perf_check_kernel();
}

static struct error *try_whole_system(struct buffer *found)
{
	buffer_printf(found, "-analyze-system is permitted");
	return perf_check_whole_system();
}

static struct error *try_filter(struct buffer *found)
{
	struct target_filter *filter = NULL;
	TRY(target_filter_open(true, &filter));
	target_filter_close(filter);
	buffer_printf(found, "hotspots does not slow a program's switches and thread starts");
	return NULL;
}

static struct error *try_kernel_symbols(struct buffer *found)
{
	struct kernel_symbols *symbols = kernel_symbols_load(RUNNING_KERNEL_SYMBOLS);
	uint64_t count = kernel_symbols_count(symbols);
	kernel_symbols_free(symbols);
	buffer_printf(found, "%" PRIu64 " in /proc/kallsyms", count);
	scoped_free char *capability = cure_by_holding("SYSLOG");
	return count ? NULL
		     : error_with_hint(error_new("/proc/kallsyms shows no addresses"),
				       "run 'sudo sysctl kernel.kptr_restrict=0 "
				       "kernel.perf_event_paranoid=1'%s, or %s",
				       if_contained(" on the host"),
				       is_contained() ? capability : "run Kelvin as root");
}

static struct error *try_counters(struct buffer *found)
{
	TRY(perf_check_sampling());
	struct perf_event_attr attr = perf_attr_of(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
	attr.disabled = 0;
	scoped_fd int fd = perf_open(&attr, 0, -1);
	uint64_t count = 0;
	if (fd < 0 || read(fd, &count, sizeof(count)) != sizeof(count) || !count)
		return error_with_hint(error_new("this machine counts no instructions"),
				       "hotspots needs no counters; in a virtual machine, turn on "
				       "its virtual PMU (QEMU: -cpu host,pmu=on)");
	buffer_printf(found, "instructions can be counted");
	return NULL;
}

static struct error *try_locked_memory(struct buffer *found)
{
	TRY(perf_check_sampling());
	scoped(perf_events) struct perf_events events = {0};
	TRY(perf_events_init(&events, &(struct sampling_plan){.interval_ns = TRIAL_INTERVAL_NS},
			     false));
	size_t bytes = events.rings.items[RING_SAMPLES].ring.data_bytes;
	buffer_printf(found, "%zu KiB of samples for each CPU", bytes >> 10);
	return bytes >= AMPLE_RING_BYTES
		       ? NULL
		       : error_with_hint(
				 error_new("only %s, so more stacks are cut", buffer_text(found)),
				 "run 'sudo sysctl kernel.perf_event_mlock_kb=4400', or "
				 "raise 'ulimit -l'%s",
				 if_contained(LOCKING_CURE));
}

static struct error *try_descriptors(struct buffer *found)
{
	rlim_t limit = raise_descriptor_limit();
	rlim_t threads = limit / (RINGS_PER_CPU * (rlim_t)sysconf(_SC_NPROCESSORS_ONLN));
	buffer_printf(found, "%ju, enough to attach to about %ju threads", (uintmax_t)limit,
		      (uintmax_t)threads);
	return threads >= AMPLE_THREADS
		       ? NULL
		       : error_with_hint(error_new("only %s", buffer_text(found)),
					 "run 'sudo prlimit --pid $$ --nofile=1048576' first%s",
					 if_contained(DESCRIPTOR_CURE));
}

static struct error *try_watchdog(struct buffer *found)
{
	buffer_printf(found, "off, so it holds no counter");
	return kernel_setting("nmi_watchdog", 0)
		       ? error_with_hint(error_new("it is on, and holds one hardware counter"),
					 "hotspots does not mind; 'sudo sysctl "
					 "kernel.nmi_watchdog=0' frees the counter")
		       : NULL;
}

const struct capability capabilities[] = {
	{"perf_event sampler", true, try_perf_sampler},
	{"signal sampler", true, try_signal_sampler},
	{"ptrace sampler", true, try_ptrace_sampler},
	{"Kernel sampling", false, try_kernel_sampling},
	{"Kernel symbols", false, try_kernel_symbols},
	{"Whole system", false, try_whole_system},
	{"BPF filter", false, try_filter},
	{"Hardware counters", false, try_counters},
	{"Locked memory", false, try_locked_memory},
	{"File descriptors", false, try_descriptors},
	{"NMI watchdog", false, try_watchdog},
};
const size_t capability_count = COUNT_OF(capabilities);
