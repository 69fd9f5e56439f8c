// Stands in for target_filter.c in a build without the tools for BPF.
#include "collect/filter/target_filter.h"

#include <errno.h>

struct error *target_filter_open(bool follows_children, struct target_filter **filter)
{
	(void)follows_children, (void)filter;
	return error_with_hint(error_new("this Kelvin was built without its BPF filter"),
			       "install clang, bpftool and libbpf's headers and build it afresh, "
			       "or use the portable archive");
}

void target_filter_close(struct target_filter *filter)
{
	(void)filter;
}

int target_filter_map_ring(struct target_filter *filter, int cpu, size_t data_bytes,
			   struct perf_ring *ring)
{
	(void)filter, (void)cpu, (void)data_bytes, (void)ring;
	return ENOSYS;
}

int target_filter_guard(const struct target_filter *filter, int timer_fd)
{
	(void)filter, (void)timer_fd;
	return ENOSYS;
}

int target_filter_add(struct target_filter *filter, pid_t pid)
{
	(void)filter, (void)pid;
	return ENOSYS;
}

int target_filter_add_at_exec(struct target_filter *filter, pid_t pid)
{
	return target_filter_add(filter, pid);
}

void target_filter_sift(struct target_filter *filter)
{
	(void)filter;
}

uint64_t target_filter_missed(const struct target_filter *filter)
{
	(void)filter;
	return 0;
}
