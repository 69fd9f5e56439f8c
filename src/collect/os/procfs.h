// What /proc says about processes. Any of them may vanish between two calls.
#pragma once

#include "base/clock.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// The unit of the times in a stat file, on every supported machine.
#define PROCFS_TICK_NS (10 * NS_PER_MS)

enum { TASK_NAME_BYTES = 16, DEEPEST_ANCESTRY = 4096, MOST_CPUS = 8192 };

// A vector, for the macros of base/vec.h.
struct pids {
	pid_t *items;
	size_t count, capacity;
};

struct task_status {
	char name[TASK_NAME_BYTES];
	char state; // 'R' for running, 'Z' for a zombie
	bool is_exiting;
	pid_t parent;
	int64_t cpu_ns;		 // in whole clock ticks
	int64_t children_cpu_ns; // of those that it has reaped, likewise
	int64_t started_ns;	 // on the monotonic clock, rounded down to such a tick
	uint64_t image;		 // changes with each exec; 0 without permission to know
	uint32_t cpu;
	uint32_t threads; // of its process
};

// An executable mapping, or a jitdump.
struct mapping_event {
	uint64_t start, end, offset;
	uint64_t device, inode;
	const char *path;
	bool is_listed; // by /proc, which alone gives the next
	// If it seems to lie among the segments of another file: the last mapping of that file.
	const struct mapping_event *host;
};

// These replace the list's contents.
void procfs_processes(struct pids *pids);
void procfs_threads(pid_t pid, struct pids *tids);
// Adds all their descendants to a list of processes, but never the caller.
void procfs_add_descendants(struct pids *pids);
bool pids_contain(const struct pids *pids, pid_t pid);

// Reads /proc/PID/task/TID/NAME, or as much as fits, as a string. False if it is gone or empty.
bool procfs_read(pid_t pid, pid_t tid, const char *name, char *text, size_t size);
bool procfs_status(pid_t pid, pid_t tid, struct task_status *status);
// The last number on a line of the thread's `status` file, such as "Tgid"; or `otherwise`.
long procfs_status_number(pid_t pid, pid_t tid, const char *name, long otherwise);
bool procfs_is_traced(pid_t pid);
// The program's path, or NULL. The caller frees it.
char *procfs_executable(pid_t pid);
// Cuts the mark that the kernel puts after the path of a deleted file; says whether it was there.
bool procfs_cut_deleted_mark(char *path);
// The words of the command line, quoted for a shell; or NULL. The caller frees it.
char *procfs_command_line(pid_t pid);
// The CPU time of all the threads that the process ever had; -1 if it is gone.
int64_t process_cpu_ns(pid_t pid);
int64_t kernel_tick_ns(void);
// How far a CPU clock can be behind for each running thread: the kernel updates it at its tick.
int64_t cpu_clock_lag_ns(void);

typedef void mapping_visitor(void *context, const struct mapping_event *mapping);
// Visits the executable mappings. Any thread of the process that has not exited will do.
void procfs_mappings(pid_t tid, mapping_visitor *visit, void *context);
// Whether they are there, but not for this user to read.
bool procfs_hides_mappings(pid_t pid);
// Whether the process has no page at the address, in memory or in swap. False if that is unknown.
bool procfs_page_is_absent(pid_t tid, uint64_t address);

// A vector too.
struct cpus {
	int *items;
	size_t count, capacity;
};

// Adds those of a file that says 0-3,6,8-11. False if it has none.
bool read_cpu_list(const char *path, struct cpus *cpus);
// Their numbers may have holes.
void online_cpus(struct cpus *cpus);
// A number from /proc/sys/kernel, or `otherwise`.
long kernel_setting(const char *name, long otherwise);

// The scheduler's account of a thread.
struct thread_clock {
	int64_t cpu_ns;
	int64_t delay_ns; // ready, but without a CPU
	uint64_t turns;	  // how often it was given one
};

// False if the thread is gone, or the kernel has no such file.
bool procfs_thread_clock(pid_t pid, pid_t tid, struct thread_clock *clock);
