// The filter in the running kernel, on children of this test. Its reference is an inherited event.
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "collect/filter/target_filter.h"
#include "collect/os/container.h"
#include "collect/os/procfs.h"
#include "collect/perf/perf_access.h"
#include "collect/perf/perf_decode.h"
#include "collect/perf/perf_ring.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cmocka.h>

#define SELF "/proc/self/exe"
#define PERIOD_NS (500 * NS_PER_US)
#define SPIN_NS (40 * PERIOD_NS)
enum { RING_BYTES = 256 << 10 };

// What the children do

static void require(bool holds)
{
	if (!holds)
		_exit(EXIT_FAILURE);
}

static int64_t thread_cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void spin(void)
{
	for (int64_t end_ns = thread_cpu_ns() + SPIN_NS; thread_cpu_ns() < end_ns;)
		continue;
}

static void map_code(int fd)
{
	size_t page = (size_t)getpagesize();
	require(ftruncate(fd, (off_t)(2 * page)) == 0);
	require(mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, (off_t)page) !=
		MAP_FAILED);
	require(mmap(NULL, page, PROT_READ, MAP_SHARED, fd, 0) != MAP_FAILED);
}

static void *rename_and_map(void *main_thread)
{
	prctl(PR_SET_NAME, "longer than a name may be");
	pthread_setname_np(*(pthread_t *)main_thread, "by another");
	map_code(memfd_create("code", 0));
	char *later = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(mprotect(later, 1, PROT_READ | PROT_EXEC) == 0);
	spin();
	return NULL;
}

static void *exec_spinner(void *unused)
{
	execl(SELF, SELF, "spin", NULL);
	return unused;
}

static void reap(pid_t pid)
{
	int status = -1;
	require(waitpid(pid, &status, 0) == pid && status == 0);
}

// Causes every kind of record, in three threads and a child.
static void act(void)
{
	pthread_t self = pthread_self(), thread;
	pthread_create(&thread, NULL, rename_and_map, &self);
	pthread_join(thread, NULL);
	pid_t child = fork();
	if (!child)
		exec_spinner(NULL);
	reap(child);
	pthread_create(&thread, NULL, exec_spinner, NULL);
	pthread_join(thread, NULL);
	require(false);
}

static void exec_actor(void)
{
	spin();
	execl(SELF, SELF, "act", NULL);
	require(false);
}

// The kernel frees the file after it has announced the exit.
static void leave_a_large_file(void)
{
	require(fallocate(memfd_create("large", 0), 0, 0, 128 << 20) == 0);
}

struct child {
	pid_t pid;
	int gate;
};

// As fork(), but the child gets that PID unless it is 0.
static pid_t fork_as(pid_t pid)
{
	enum { CLONE3 = 435 };
	struct {
		uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls;
		uint64_t set_tid, set_tid_size;
	} arguments = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
	return pid ? (pid_t)syscall(CLONE3, &arguments, sizeof(arguments)) : fork();
}

static struct child hold_as(pid_t pid, void (*work)(void))
{
	int gate[2];
	assert_int_equal(pipe2(gate, O_CLOEXEC), 0);
	struct child child = {fork_as(pid), gate[1]};
	assert_true(child.pid >= 0);
	if (!child.pid) {
		close(gate[1]);
		require(read(gate[0], &(char){0}, 1) == 1);
		work();
		_exit(EXIT_SUCCESS);
	}
	close(gate[0]);
	return child;
}

static void release(struct child child)
{
	assert_int_equal(write(child.gate, "", 1), 1);
	close(child.gate);
}

static void finish(struct child child)
{
	int status = -1;
	assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
	assert_int_equal(status, 0);
}

static void run(struct child child)
{
	release(child);
	finish(child);
}

// What is seen of them

struct seen {
	uint32_t type;
	struct perf_stamp stamp;
	uint32_t subject_pid; // of a fork, the child's
	char *text;
};

struct stream {
	VEC(struct perf_ring) rings;
	VEC(struct seen) records;
};

static int stream_add_ring(struct stream *stream, struct perf_event_attr attr, pid_t pid, int cpu)
{
	int fd = perf_open(&attr, pid, cpu);
	assert_true(fd >= 0);
	vec_push(&stream->rings, (struct perf_ring){0});
	assert_int_equal(perf_ring_map(&vec_last(&stream->rings), fd, RING_BYTES), 0);
	return fd;
}

static void stream_forget(struct stream *stream)
{
	vec_for_each(seen, &stream->records)
		free(seen->text);
	stream->records.count = 0;
}

static void stream_deinit(struct stream *stream)
{
	vec_for_each(ring, &stream->rings)
		perf_ring_deinit(ring);
	stream_forget(stream);
	vec_deinit(&stream->rings);
	vec_deinit(&stream->records);
}

static void describe(const struct perf_record *record, struct seen *seen)
{
	struct buffer text = {0};
	buffer_printf(&text, "type %u misc %u by %u/%u: ", record->type, record->misc,
		      seen->stamp.pid, seen->stamp.tid);
	struct perf_mapping m;
	struct perf_task task;
	if (record->type == PERF_RECORD_MMAP2) {
		assert_true(perf_decode_mapping(record, &m));
		buffer_printf(&text,
			      "%u/%u %" PRIx64 "-%" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIu64
			      " %" PRIu64 " %s",
			      m.pid, m.tid, m.start, m.end, m.offset, m.inode.device, m.inode.inode,
			      m.inode.generation, m.path);
	} else if (record->type != PERF_RECORD_SAMPLE && record->type != PERF_RECORD_LOST) {
		assert_true(perf_decode_task(record, &task));
		seen->subject_pid = task.pid;
		buffer_printf(&text, "%u/%u %s", task.pid, task.tid, task.name ?: "");
		if (record->type == PERF_RECORD_FORK)
			buffer_printf(&text, "of %u/%u", task.parent_pid, task.parent_tid);
	}
	seen->type = record->type;
	seen->text = xstrdup(buffer_text(&text));
	buffer_deinit(&text);
}

// By thread, and then by time: threads may pass each other between two events.
static int compare_stamps(const void *a, const void *b)
{
	const struct perf_stamp *first = &((const struct seen *)a)->stamp;
	const struct perf_stamp *second = &((const struct seen *)b)->stamp;
	if (first->tid != second->tid)
		return first->tid < second->tid ? -1 : 1;
	return (first->time_ns > second->time_ns) - (first->time_ns < second->time_ns);
}

static void stream_read(struct stream *stream)
{
	struct perf_event_attr attr = perf_attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	vec_for_each(ring, &stream->rings) {
		scoped(buffer) struct buffer unwrapped = {0};
		uint64_t position = perf_ring_tail(ring), head = perf_ring_head(ring);
		for (struct perf_record record;
		     perf_ring_read(ring, &position, head, &unwrapped, &record);) {
			struct seen seen = {.stamp = perf_decode_stamp(&attr, &record)};
			describe(&record, &seen);
			vec_push(&stream->records, seen);
		}
		perf_ring_free_up_to(ring, position);
	}
	if (stream->records.count)
		qsort(stream->records.items, stream->records.count, sizeof(struct seen),
		      compare_stamps);
}

static void open_reference(struct stream *stream, pid_t pid, bool follows_children)
{
	struct perf_event_attr attr = perf_attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	attr.inherit = attr.enable_on_exec = 1;
	attr.inherit_thread = !follows_children;
	scoped_vec struct cpus cpus = {0};
	online_cpus(&cpus);
	vec_for_each(cpu, &cpus)
		stream_add_ring(stream, attr, pid, *cpu);
}

struct watch {
	struct target_filter *filter;
	struct stream reports, samples;
};

static void watch_init(struct watch *watch, bool follows_children)
{
	struct error *err = target_filter_open(follows_children, &watch->filter);
	if (err) {
		print_message("%s\n", err->message);
		error_free(err);
		if (geteuid() != 0 || has_seccomp_filter() ||
		    access("/sys/kernel/btf/vmlinux", F_OK) != 0)
			skip();
		fail();
	}
	struct perf_event_attr timer = perf_attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	timer.sample_period = PERIOD_NS;
	timer.exclude_kernel = 0;
	scoped_vec struct cpus cpus = {0};
	online_cpus(&cpus);
	vec_for_each(cpu, &cpus) {
		struct perf_ring ring;
		assert_int_equal(target_filter_map_ring(watch->filter, *cpu, RING_BYTES, &ring), 0);
		vec_push(&watch->reports.rings, ring);
		int fd = stream_add_ring(&watch->samples, timer, -1, *cpu);
		assert_int_equal(target_filter_guard(watch->filter, fd), 0);
		assert_int_equal(ioctl(fd, PERF_EVENT_IOC_ENABLE, 0), 0);
	}
}

static void watch_deinit(struct watch *watch)
{
	stream_deinit(&watch->reports);
	stream_deinit(&watch->samples);
	target_filter_close(watch->filter);
}

static void watch_read(struct watch *watch)
{
	target_filter_sift(watch->filter);
	stream_read(&watch->reports);
	stream_read(&watch->samples);
}

static size_t count_since(const struct stream *stream, uint32_t pid, uint64_t time_ns)
{
	size_t count = 0;
	vec_for_each(seen, &stream->records)
		count += seen->stamp.pid == pid && seen->stamp.time_ns >= time_ns;
	return count;
}

static uint32_t child_of(const struct stream *stream, pid_t pid)
{
	vec_for_each(seen, &stream->records) {
		if (seen->type == PERF_RECORD_FORK && seen->subject_pid != (uint32_t)pid)
			return seen->subject_pid;
	}
	fail();
	return 0;
}

// One that has been reaped has no PID left.
static size_t count_nameless(const struct stream *stream)
{
	return count_since(stream, UNKNOWN_NUMBER, 0);
}

static void assert_same_records(struct watch *watch, struct stream *reference)
{
	watch_read(watch);
	stream_read(reference);
	assert_int_equal(watch->reports.records.count, reference->records.count);
	for (size_t i = 0; i < reference->records.count; i++)
		assert_string_equal(watch->reports.records.items[i].text,
				    reference->records.items[i].text);
}

static void assert_sees_just(struct watch *watch, struct stream *reference, pid_t pid,
			     bool follows_children)
{
	assert_same_records(watch, reference);
	uint32_t child = child_of(reference, pid);
	// The target's first record is of its exec, before which it spun too.
	uint64_t exec_ns = reference->records.items[0].stamp.time_ns;
	size_t own = count_since(&watch->samples, (uint32_t)pid, exec_ns);
	size_t of_child = count_since(&watch->samples, child, 0);
	assert_true(own > 0);
	assert_int_equal(of_child > 0, follows_children);
	assert_int_equal(own + of_child + count_nameless(&watch->samples),
			 watch->samples.records.count);
}

// Each target is the other filter's bystander.
static void test_two_filters_each_see_what_an_inherited_event_sees(void **state)
{
	(void)state;
	scoped(watch) struct watch family = {0}, single = {0};
	scoped(stream) struct stream of_family = {0}, of_single = {0};
	watch_init(&family, true);
	watch_init(&single, false);
	struct child first = hold_as(0, exec_actor), second = hold_as(0, exec_actor);
	open_reference(&of_family, first.pid, true);
	open_reference(&of_single, second.pid, false);
	assert_int_equal(target_filter_add_at_exec(family.filter, first.pid), 0);
	assert_int_equal(target_filter_add_at_exec(single.filter, second.pid), 0);
	release(first);
	run(second);
	finish(first);
	assert_sees_just(&family, &of_family, first.pid, true);
	assert_sees_just(&single, &of_single, second.pid, false);
}

static void test_the_next_owner_of_a_targets_pid_is_a_stranger(void **state)
{
	(void)state;
	scoped(watch) struct watch watch = {0};
	watch_init(&watch, true);
	struct child target = hold_as(0, spin);
	assert_int_equal(target_filter_add(watch.filter, target.pid), 0);
	run(target);
	uint64_t ended_ns = (uint64_t)monotonic_ns();
	run(hold_as(target.pid, exec_actor));
	target_filter_sift(watch.filter);
	// As when a target ends just before it is added.
	assert_int_equal(target_filter_add(watch.filter, target.pid), 0);
	run(hold_as(target.pid, exec_actor));

	watch_read(&watch);
	assert_true(count_since(&watch.samples, (uint32_t)target.pid, 0) > 0);
	assert_int_equal(count_since(&watch.samples, (uint32_t)target.pid, ended_ns), 0);
	assert_int_equal(watch.reports.records.count, 1);
}

static void test_the_target_is_sampled_after_its_exit_record(void **state)
{
	(void)state;
	scoped(watch) struct watch watch = {0};
	watch_init(&watch, true);
	struct child target = hold_as(0, leave_a_large_file);
	assert_int_equal(target_filter_add(watch.filter, target.pid), 0);
	run(target);
	watch_read(&watch);
	const struct seen *last = &vec_last(&watch.reports.records);
	assert_int_equal(last->type, PERF_RECORD_EXIT);
	assert_true(count_since(&watch.samples, (uint32_t)target.pid, last->stamp.time_ns) > 0);
}

static void stay_on_one_cpu(void)
{
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	require(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
}

static void *do_nothing(void *unused)
{
	return unused;
}

// Their records would fill a ring twice.
static void start_many_threads(void)
{
	enum { BYTES_A_THREAD = 112 };
	stay_on_one_cpu();
	for (size_t i = 0; i < 2 * RING_BYTES / BYTES_A_THREAD; i++) {
		pthread_t thread;
		require(pthread_create(&thread, NULL, do_nothing, NULL) == 0);
		pthread_join(thread, NULL);
	}
}

static size_t count_of_type(const struct stream *stream, uint32_t type)
{
	size_t count = 0;
	vec_for_each(seen, &stream->records)
		count += seen->type == type;
	return count;
}

static void test_a_late_reader_is_told_of_a_loss_only_if_it_was_a_targets(void **state)
{
	(void)state;
	scoped(watch) struct watch own = {0}, other = {0};
	watch_init(&own, true);
	watch_init(&other, true);
	struct child target = hold_as(0, start_many_threads);
	assert_int_equal(target_filter_add(own.filter, target.pid), 0);
	run(target);
	watch_read(&own);
	watch_read(&other);
	assert_true(count_of_type(&own.reports, PERF_RECORD_LOST) > 0);
	assert_int_equal(other.reports.records.count, 0);
}

enum { LONG_PATH_BYTES = 3900, LONG_PATHS = 8 };

// Of a file that is deep in folders, all of them removed again.
static void map_long_paths(void)
{
	enum { NAME_BYTES = 150, DEPTH = LONG_PATH_BYTES / NAME_BYTES };
	char top[] = "/tmp/kelvin-filter-XXXXXX", name[NAME_BYTES] = {0};
	memset(name, 'x', sizeof(name) - 1);
	stay_on_one_cpu();
	require(mkdtemp(top) && chdir(top) == 0);
	for (int i = 0; i < DEPTH; i++)
		require(mkdir(name, 0700) == 0 && chdir(name) == 0);
	int fd = open(".", O_TMPFILE | O_RDWR, 0600);
	for (int i = 0; i < DEPTH; i++)
		require(chdir("..") == 0 && rmdir(name) == 0);
	require(rmdir(top) == 0);
	for (int i = 0; i < LONG_PATHS; i++)
		map_code(fd);
}

static void test_records_stay_whole_across_pages_batches_and_the_rings_end(void **state)
{
	(void)state;
	scoped(watch) struct watch watch = {0};
	watch_init(&watch, true);
	size_t rounds = 2 * watch.reports.rings.count * RING_BYTES / LONG_PATH_BYTES / LONG_PATHS;
	for (size_t round = 0; round < MIN(rounds, (size_t)100); round++) {
		scoped(stream) struct stream reference = {0};
		struct child target = hold_as(0, map_long_paths);
		open_reference(&reference, target.pid, true);
		vec_for_each(ring, &reference.rings)
			assert_int_equal(ioctl(ring->fd, PERF_EVENT_IOC_ENABLE, 0), 0);
		assert_int_equal(target_filter_add(watch.filter, target.pid), 0);
		run(target);
		assert_same_records(&watch, &reference);
		assert_int_equal(count_of_type(&reference, PERF_RECORD_MMAP2), LONG_PATHS);
		stream_forget(&watch.reports);
	}
}

static void test_no_ring_with_records_of_strangers_can_be_read(void **state)
{
	(void)state;
	scoped(watch) struct watch watch = {0};
	watch_init(&watch, true);
	FILE *maps = fopen("/proc/self/maps", "re");
	size_t readable = 0, hidden = 0;
	for (char line[512]; fgets(line, sizeof(line), maps);) {
		if (strstr(line, "[perf_event]"))
			++*(strstr(line, " ---s ") ? &hidden : &readable);
	}
	fclose(maps);
	assert_int_equal(readable, watch.samples.rings.count);
	assert_int_equal(hidden, watch.reports.rings.count);
}

static void test_in_a_pid_namespace(void **state)
{
	(void)state;
	scoped(watch) struct watch skips_if_refused = {0};
	watch_init(&skips_if_refused, true);
	struct child outer = {fork()};
	if (!outer.pid) {
		require(unshare(CLONE_NEWPID) == 0);
		pid_t inner = fork();
		if (!inner)
			execl(SELF, SELF, "nested", NULL);
		reap(inner);
		_exit(EXIT_SUCCESS);
	}
	finish(outer);
}

int main(int argc, char **argv)
{
	const char *role = argc > 1 ? argv[1] : "";
	if (strcmp(role, "act") == 0)
		act();
	if (strcmp(role, "spin") == 0) {
		spin();
		_exit(EXIT_SUCCESS);
	}
	if (strcmp(role, "nested") == 0)
		cmocka_set_test_filter("test_t*"); // those that turn on PIDs
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_two_filters_each_see_what_an_inherited_event_sees),
		cmocka_unit_test(test_the_next_owner_of_a_targets_pid_is_a_stranger),
		cmocka_unit_test(test_the_target_is_sampled_after_its_exit_record),
		cmocka_unit_test(test_a_late_reader_is_told_of_a_loss_only_if_it_was_a_targets),
		cmocka_unit_test(test_records_stay_whole_across_pages_batches_and_the_rings_end),
		cmocka_unit_test(test_no_ring_with_records_of_strangers_can_be_read),
		cmocka_unit_test(test_in_a_pid_namespace),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
