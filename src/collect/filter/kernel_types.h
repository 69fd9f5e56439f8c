// The few members of the kernel's structures that the hooks read. The kernel finds each by its name
// when it loads them, so their order here means nothing.
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned level;
	struct upid numbers[1]; // one for each level
};

enum pid_type { PIDTYPE_PID, PIDTYPE_TGID };

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live; // threads that have not begun to exit
	struct pid *pids[PIDTYPE_TGID + 1];
};

struct task_struct {
	int tgid;
	__u64 self_exec_id; // an exec raises it, and a fork hands it on
	__u64 start_time;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct files_struct *files;
};

struct files_struct {
	struct fdtable *fdt;
};

struct fdtable {
	struct file **fd;
};

struct file {
	void *private_data;
};

struct perf_event {
	struct perf_buffer *rb;
};

typedef struct {
} local_t;

struct perf_buffer {
	int nr_pages;
	local_t head; // a word: how far the kernel has begun to write
	void *user_page;
	void *data_pages[1]; // one for each page
};

#pragma clang attribute pop
