#include "collect/os/procfs.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/map.h"
#include "base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sysmacros.h>

enum { MOST_MAPS_BYTES = 256 << 20, MOST_COMMAND_BYTES = 8 << 20, MOST_STATUS_BYTES = 16 << 10 };
enum { PF_EXITING = 4 };

// The numbers that proc(5) gives to the fields of a stat file.
enum stat_field {
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_USER_TICKS = 14,
	STAT_SYSTEM_TICKS = 15,
	STAT_CHILDREN_USER_TICKS = 16,
	STAT_CHILDREN_SYSTEM_TICKS = 17,
	STAT_THREADS = 20,
	STAT_START_TICKS = 22,
	STAT_CODE_END = 27,
	STAT_STACK_START = 28,
	STAT_CPU = 39,
};

static void list_numbers(const char *path, struct pids *numbers)
{
	numbers->count = 0;
	DIR *listing = opendir(path);
	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);
		if (number > 0)
			vec_push(numbers, number);
	}
	closedir(listing);
}

void procfs_processes(struct pids *pids)
{
	list_numbers("/proc", pids);
}

void procfs_threads(pid_t pid, struct pids *tids)
{
	scoped_free char *path = xasprintf("/proc/%d/task", pid);
	list_numbers(path, tids);
}

bool pids_contain(const struct pids *pids, pid_t pid)
{
	vec_for_each(known, pids) {
		if (*known == pid)
			return true;
	}
	return false;
}

struct kin {
	pid_t parent, child;
};

static int compare_parents(const void *left, const void *right)
{
	return COMPARE(((const struct kin *)left)->parent, ((const struct kin *)right)->parent);
}

void procfs_add_descendants(struct pids *pids)
{
	scoped(map) struct map roots = {0};
	vec_for_each(pid, pids)
		map_put(&roots, (uint64_t)*pid, 0);
	scoped_vec struct pids all = {0};
	scoped_vec VEC(struct kin) family = {0};
	procfs_processes(&all);
	vec_for_each(pid, &all) {
		struct task_status status;
		if (*pid != getpid() && map_get(&roots, (uint64_t)*pid) == MAP_NONE &&
		    procfs_status(*pid, *pid, &status))
			vec_push(&family, (struct kin){status.parent, *pid});
	}
	vec_sort(&family, compare_parents);
	for (size_t i = 0; i < pids->count; i++) {
		pid_t parent = pids->items[i];
		for (size_t at = vec_count_at_most(&family, parent, parent - 1);
		     at < family.count && family.items[at].parent == parent; at++)
			vec_push(pids, family.items[at].child);
	}
}

static bool read_text(const char *path, char *text, size_t size)
{
	scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : read(fd, text, size - 1);
	text[MAX(got, 0)] = '\0';
	return got > 0;
}

bool procfs_read(pid_t pid, pid_t tid, const char *name, char *text, size_t size)
{
	scoped_free char *path = xasprintf("/proc/%d/task/%d/%s", pid, tid, name);
	return read_text(path, text, size);
}

bool procfs_status(pid_t pid, pid_t tid, struct task_status *status)
{
	char text[1024];
	if (!procfs_read(pid, tid, "stat", text, sizeof(text)))
		return false;
	// The name may itself hold parentheses.
	char *name = strchr(text, '('), *next = strrchr(text, ')');
	if (!name || !next || strlen(next) < strlen(") R "))
		return false;
	*status = (struct task_status){.state = next[2]};
	memcpy(status->name, name + 1, MIN((size_t)(next - name - 1), sizeof(status->name) - 1));
	next += strlen(") R");
	uint64_t fields[STAT_CPU + 1];
	for (size_t i = STAT_PARENT; i <= STAT_CPU; i++)
		fields[i] = strtoull(next, &next, 10);
	status->is_exiting = fields[STAT_FLAGS] & PF_EXITING;
	status->parent = (pid_t)fields[STAT_PARENT];
	int64_t tick_ns = PROCFS_TICK_NS, now_ns = monotonic_ns();
	status->cpu_ns = (int64_t)(fields[STAT_USER_TICKS] + fields[STAT_SYSTEM_TICKS]) * tick_ns;
	status->children_cpu_ns =
		(int64_t)(fields[STAT_CHILDREN_USER_TICKS] + fields[STAT_CHILDREN_SYSTEM_TICKS]) *
		tick_ns;
	status->started_ns = now_ns - (clock_read_ns(CLOCK_BOOTTIME) -
				       (int64_t)fields[STAT_START_TICKS] * tick_ns);
	if (fields[STAT_STACK_START])
		status->image = fields[STAT_STACK_START] + fields[STAT_CODE_END];
	status->threads = (uint32_t)fields[STAT_THREADS];
	status->cpu = (uint32_t)fields[STAT_CPU];
	return true;
}

long procfs_status_number(pid_t pid, pid_t tid, const char *name, long otherwise)
{
	char text[MOST_STATUS_BYTES];
	scoped_free char *label = xasprintf("\n%s:", name);
	char *at = procfs_read(pid, tid, "status", text, sizeof(text)) ? strstr(text, label) : NULL;
	long number = otherwise;
	for (at = at ? at + strlen(label) : NULL; at && *at == '\t';)
		number = strtol(at + 1, &at, 10);
	return number;
}

bool procfs_is_traced(pid_t pid)
{
	return procfs_status_number(pid, pid, "TracerPid", 0);
}

bool procfs_cut_deleted_mark(char *path)
{
	static const char mark[] = " (deleted)";
	size_t length = strlen(path);
	if (length < strlen(mark) || strcmp(path + length - strlen(mark), mark) != 0)
		return false;
	path[length - strlen(mark)] = '\0';
	return true;
}

char *procfs_executable(pid_t pid)
{
	scoped_free char *link = xasprintf("/proc/%d/exe", pid);
	char path[PATH_MAX] = {0};
	if (readlink(link, path, sizeof(path) - 1) <= 0)
		return NULL;
	procfs_cut_deleted_mark(path);
	return xstrdup(path);
}

static char *read_process_file(pid_t pid, const char *name, size_t most, struct buffer *text)
{
	scoped_free char *path = xasprintf("/proc/%d/%s", pid, name);
	error_free(read_file(path, most, text));
	return buffer_text(text);
}

char *procfs_command_line(pid_t pid)
{
	scoped(buffer) struct buffer text = {0};
	const char *start = read_process_file(pid, "cmdline", MOST_COMMAND_BYTES, &text);
	// Servers that rewrite their title pad it with NULs.
	while (text.size && !start[text.size - 1])
		text.size--;
	scoped_vec VEC(const char *) words = {0};
	for (const char *word = start; word < start + text.size; word += strlen(word) + 1)
		vec_push(&words, word);
	vec_push(&words, NULL);
	return text.size ? shell_join(words.items) : NULL;
}

int64_t process_cpu_ns(pid_t pid)
{
	clockid_t clock;
	return clock_getcpuclockid(pid, &clock) ? -1 : clock_read_ns(clock);
}

int64_t kernel_tick_ns(void)
{
	struct timespec tick = {0};
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	return tick.tv_nsec;
}

int64_t cpu_clock_lag_ns(void)
{
	// A tickless CPU has its accounts done by another, about once a second.
	char tickless[8];
	if (read_text("/sys/devices/system/cpu/nohz_full", tickless, sizeof(tickless)) &&
	    isdigit((unsigned char)tickless[0]))
		return 2 * NS_PER_SECOND;
	return kernel_tick_ns();
}

struct listed_mapping {
	struct mapping_event event;
	bool is_executable;
};

// A line is: START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH
static bool parse_mapping(char *line, struct listed_mapping *listed)
{
	struct mapping_event *mapping = &listed->event;
	mapping->start = strtoull(line, &line, 16);
	mapping->end = strtoull(line + (*line == '-'), &line, 16);
	if (strlen(line) < strlen(" r-xp "))
		return false;
	listed->is_executable = line[3] == 'x';
	mapping->offset = strtoull(line + strlen(" r-xp"), &line, 16);
	unsigned long major = strtoul(line, &line, 16);
	mapping->device = makedev(major, strtoul(line + (*line == ':'), &line, 16));
	mapping->inode = strtoull(line, &line, 10);
	mapping->path = line + strspn(line, " ");
	return true;
}

static bool is_same_file(const struct mapping_event *a, const struct mapping_event *b)
{
	return a->inode == b->inode && a->device == b->device;
}

// A file's data follows its code. So code lies among a file's segments if the next data is of that
// file, and not the start of it.
static void find_hosts(struct listed_mapping *all, size_t count)
{
	const struct mapping_event *next_data = NULL, *last = NULL;
	while (count--) {
		struct mapping_event *mapping = &all[count].event;
		if (!all[count].is_executable) {
			if (!last || !next_data->offset || !is_same_file(mapping, last))
				last = mapping;
			next_data = mapping;
		} else if (last && next_data->offset && !is_same_file(mapping, last)) {
			mapping->host = last;
		}
	}
}

bool procfs_hides_mappings(pid_t pid)
{
	scoped_free char *path = xasprintf("/proc/%d/maps", pid);
	scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 && errno == EACCES;
}

void procfs_mappings(pid_t tid, mapping_visitor *visit, void *context)
{
	scoped(buffer) struct buffer text = {0};
	scoped_vec VEC(struct listed_mapping) all = {0};
	char *rest = read_process_file(tid, "maps", MOST_MAPS_BYTES, &text);
	for (char *line; (line = strsep(&rest, "\n"));) {
		struct listed_mapping listed = {.event.is_listed = true};
		if (parse_mapping(line, &listed) && (listed.is_executable || listed.event.inode))
			vec_push(&all, listed);
	}
	find_hosts(all.items, all.count);
	vec_for_each(listed, &all) {
		if (listed->is_executable)
			visit(context, &listed->event);
	}
}

bool procfs_page_is_absent(pid_t tid, uint64_t address)
{
	enum { PRESENT_OR_SWAPPED_SHIFT = 62 };
	scoped_free char *path = xasprintf("/proc/%d/pagemap", tid);
	scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t entry, page = address / (uint64_t)getpagesize();
	return fd >= 0 && read_at(fd, &entry, sizeof(entry), page * sizeof(entry)) &&
	       !(entry >> PRESENT_OR_SWAPPED_SHIFT);
}

bool read_cpu_list(const char *path, struct cpus *cpus)
{
	char text[4096];
	if (!read_text(path, text, sizeof(text)) || !isdigit((unsigned char)*text))
		return false;
	char *next = text;
	do {
		long first = strtol(next, &next, 10);
		long last = *next == '-' ? strtol(next + 1, &next, 10) : first;
		for (long cpu = first; cpu <= last; cpu++)
			vec_push(cpus, (int)cpu);
	} while (*next++ == ',');
	return true;
}

void online_cpus(struct cpus *cpus)
{
	if (read_cpu_list("/sys/devices/system/cpu/online", cpus))
		return;
	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
		vec_push(cpus, cpu);
}

long kernel_setting(const char *name, long otherwise)
{
	scoped_free char *path = xasprintf("/proc/sys/kernel/%s", name);
	char text[32];
	return read_text(path, text, sizeof(text)) ? strtol(text, NULL, 10) : otherwise;
}

bool procfs_thread_clock(pid_t pid, pid_t tid, struct thread_clock *clock)
{
	char text[96], *next;
	if (!procfs_read(pid, tid, "schedstat", text, sizeof(text)))
		return false;
	clock->cpu_ns = strtoll(text, &next, 10);
	clock->delay_ns = strtoll(next, &next, 10);
	clock->turns = strtoull(next, NULL, 10);
	// Before Linux 5.14, one that was started with nodelayacct may give only zeros.
	return clock->cpu_ns || clock->turns;
}
