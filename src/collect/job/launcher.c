#include "collect/job/launcher.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "collect/os/procfs.h"

#include <xxhash.h>

// Slurm numbers its batch and interactive steps from here up.
#define FIRST_SPECIAL_STEP UINT64_C(0xfffffff0)

enum { MOST_ANCESTORS = 8, MOST_PROC_BYTES = 1 << 20 };

// A launcher may run inside another, as mpirun does in a step of Slurm; the inner ones come first.
static const struct launcher {
	const char *rank, *rank_count, *local_count;
	const char *job_names[4]; // equal on all hosts, where they are set
	bool is_hydra, is_slurm;
} launchers[] = {
	{"OMPI_COMM_WORLD_RANK",
	 "OMPI_COMM_WORLD_SIZE",
	 "OMPI_COMM_WORLD_LOCAL_SIZE",
	 {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"}},
	{"PMI_RANK",
	 "PMI_SIZE",
	 "MPI_LOCALNRANKS",
	 {"PMI_JOBID", "I_MPI_HYDRA_UUID", "SLURM_JOB_ID"},
	 .is_hydra = true},
	{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", .job_names = {"SLURM_JOB_ID", "SLURM_STEP_ID"},
	 .is_slurm = true},
};

static bool read_number(const char *variable, uint64_t *number)
{
	const char *text = variable ? getenv(variable) : NULL;
	return text && parse_unsigned(text, number);
}

// The list reads like "4(x2),3", for two nodes of four tasks and one of three.
static uint64_t slurm_tasks_here(void)
{
	const char *list = getenv("SLURM_STEP_TASKS_PER_NODE");
	uint64_t node;
	if (!read_number("SLURM_NODEID", &node))
		return 0;
	while (list) {
		char *end;
		uint64_t tasks = strtoul(list, &end, 10);
		uint64_t nodes = starts_with(end, "(x") ? strtoul(end + 2, NULL, 10) : 1;
		if (node < nodes)
			return tasks;
		node -= nodes;
		list = strchr(end, ',');
		list = list ? list + 1 : NULL;
	}
	return 0;
}

// Hydra names its job in no variable, but each host's proxy is given the same address of mpiexec.
static void append_hydra_address(struct buffer *identity)
{
	static const char option[] = "\0--control-port";
	scoped(buffer) struct buffer content = {0};
	pid_t pid = getppid();
	struct task_status status;
	for (int i = 0; i < MOST_ANCESTORS && procfs_status(pid, pid, &status); i++) {
		scoped_free char *path = xasprintf("/proc/%d/cmdline", pid);
		scoped_error struct error *err = read_file(path, MOST_PROC_BYTES, &content);
		if (err)
			return;
		const char *words = buffer_text(&content);
		const char *found = memmem(words, content.size, option, sizeof(option));
		if (found) {
			buffer_printf(identity, "%s", found + sizeof(option));
			return;
		}
		pid = status.parent;
	}
}

// A result holds no part of the environment, so this is only a digest.
static uint64_t identify_job(const struct launcher *launcher)
{
	scoped(buffer) struct buffer identity = {0};
	for (const char *const *name = launcher->job_names; *name; name++)
		buffer_printf(&identity, "%s=%s\n", *name, getenv(*name) ?: "");
	if (launcher->is_hydra)
		append_hydra_address(&identity);
	return XXH3_64bits(identity.data, identity.size);
}

// A batch script and the shell of 'srun --pty' have a task number too, but are no ranks.
static bool is_parallel_step(uint64_t tasks)
{
	uint64_t step;
	return tasks > 1 && read_number("SLURM_STEP_ID", &step) && step < FIRST_SPECIAL_STEP;
}

bool launcher_find_rank(struct launched_rank *found)
{
	for (size_t i = 0; i < COUNT_OF(launchers); i++) {
		const struct launcher *launcher = &launchers[i];
		uint64_t rank, count, local_count;
		if (!read_number(launcher->rank, &rank) ||
		    !read_number(launcher->rank_count, &count) || rank >= count ||
		    count > MOST_RANKS || (launcher->is_slurm && !is_parallel_step(count)))
			continue;
		if (!read_number(launcher->local_count, &local_count))
			local_count = slurm_tasks_here();
		*found = (struct launched_rank){
			{identify_job(launcher), (uint32_t)rank, (uint32_t)count},
			(uint32_t)CLAMP(local_count, 1, count)};
		return true;
	}
	return false;
}
