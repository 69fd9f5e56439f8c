// unwind_bench PROGRAM ARGS...: takes copies of a running program's stack, then unwinds them with
// Kelvin's unwinder and with libdw. Both start cold, and must find the same frames.
// Prints stacks, frames and disagreements, then for each the ns of its first and best later pass.
// Last, with every file's rules hidden: the whole stacks, and how many of those are wrong.
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "binary/unwind/walk.h"
#include "collect/os/cpu.h"
#include "collect/record/address_space.h"
#include "collect/record/modules.h"
#include "collect/sampler/ptrace_stop.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum { STACKS = 4000, COPY_BYTES = 32 << 10, PASSES = 5 };

struct snapshot {
	struct unwind_regs regs;
	struct stack_memory stack;
};

// The frames of one stack, as a count and a hash.
struct digest {
	size_t frames;
	uint64_t hash;
	bool is_whole; // by Kelvin's word
};

struct bench {
	pid_t pid;
	VEC(struct snapshot) snapshots;
	struct modules modules;
	struct address_space space;
	struct walker walker;
	struct walk walk;
	Dwfl *dwfl;
	struct snapshot current;
};

static void add_frame(struct digest *digest, uint64_t pc)
{
	digest->frames++;
	digest->hash = digest->hash * 31 + pc;
}

static void take_snapshot(void *context, const struct thread_stop *stop)
{
	struct bench *bench = context;
	uint64_t sp = stop->regs.values[cpu_arch->sp];
	struct iovec here = {xmalloc(COPY_BYTES), COPY_BYTES}, there = {(void *)sp, COPY_BYTES};
	ssize_t got = process_vm_readv(bench->pid, &here, 1, &there, 1, 0);
	size_t size = (size_t)MAX(got, 0);
	struct bytes copy = {xreallocarray(here.iov_base, size, 1), size};
	vec_push(&bench->snapshots, (struct snapshot){stop->regs, {sp, copy}});
}

// Leaves the program stopped after the last one, so that its mappings can be read.
static bool take_snapshots(struct bench *bench)
{
	scoped(tracer) struct tracer tracer = {0};
	struct thread_stop stop = {bench->pid, bench->pid, .is_in_own_child = true};
	for (sleep_ns(100 * NS_PER_MS); bench->snapshots.count < STACKS;) {
		size_t taken = bench->snapshots.count;
		sleep_ns(200 * NS_PER_US);
		for (tracer_request(&tracer, xmemdup(&stop, sizeof(stop))); tracer.stops.count;
		     sleep_ns(10 * NS_PER_US))
			tracer_serve(&tracer, take_snapshot, bench);
		if (bench->snapshots.count == taken)
			return false;
	}
	return kill(bench->pid, SIGSTOP) == 0;
}

static void add_mapping(void *context, const struct mapping_event *event)
{
	struct bench *bench = context;
	struct code_module *module =
		modules_open(&bench->modules, bench->pid, event, monotonic_ns());
	if (module)
		address_space_map(&bench->space,
				  (struct mapping){event->start, event->end,
						   event->start - event->offset, module});
}

static bool locate(void *space, uint64_t pc, struct unwind_table **table, uint64_t *address)
{
	const struct mapping *mapping = address_space_find(space, pc);
	if (mapping && elf_image_address_of(&mapping->module->image, pc - mapping->bias, address))
		*table = &mapping->module->table;
	return mapping;
}

static uint32_t number_frame(void *space, uint64_t pc)
{
	(void)space;
	return (uint32_t)pc;
}

static void unwind_with_kelvin(struct bench *bench, struct digest *digest)
{
	struct code_space space = {1, locate, number_frame, &bench->space};
	walk_start(&bench->walker, &space, &bench->current.regs, &bench->walk);
	digest->is_whole = walk_on(&bench->walker, &space, &bench->current.stack, false,
				   &bench->walk) == WALK_ROOT;
	vec_for_each(frame, &bench->walk.frames)
		add_frame(digest, frame->pc);
}

static pid_t only_thread(Dwfl *dwfl, void *bench, void **thread)
{
	(void)dwfl;
	bool is_first = !*thread;
	*thread = bench;
	return is_first ? ((struct bench *)bench)->pid : 0;
}

static bool read_copy(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *bench)
{
	(void)dwfl;
	return stack_read(&((struct bench *)bench)->current.stack, address, sizeof(*word), word);
}

static bool give_registers(Dwfl_Thread *thread, void *bench)
{
	return dwfl_thread_state_registers(thread, 0, cpu_arch->pc + 1U,
					   ((struct bench *)bench)->current.regs.values);
}

static int visit_frame(Dwfl_Frame *frame, void *digest)
{
	Dwarf_Addr pc;
	if (!dwfl_frame_pc(frame, &pc, NULL))
		return DWARF_CB_ABORT;
	add_frame(digest, pc);
	return DWARF_CB_OK;
}

static int no_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
			 const char *file, const char *link, GElf_Word crc, char **found)
{
	(void)module, (void)user, (void)name, (void)base, (void)file, (void)link, (void)crc;
	*found = NULL;
	return -1;
}

static bool open_libdw(struct bench *bench)
{
	static const Dwfl_Callbacks finders = {dwfl_linux_proc_find_elf, no_debug_file};
	static const Dwfl_Thread_Callbacks threads = {.next_thread = only_thread,
						      .memory_read = read_copy,
						      .set_initial_registers = give_registers};
	bench->dwfl = dwfl_begin(&finders);
	return dwfl_linux_proc_report(bench->dwfl, bench->pid) == 0 &&
	       dwfl_report_end(bench->dwfl, NULL, NULL) == 0 &&
	       dwfl_attach_state(bench->dwfl, NULL, bench->pid, &threads, bench);
}

static void unwind_with_libdw(struct bench *bench, struct digest *digest)
{
	dwfl_getthread_frames(bench->dwfl, bench->pid, visit_frame, digest);
}

typedef void unwinder(struct bench *bench, struct digest *digest);

// Each stack is first copied afresh, as the kernel does for a collector. Otherwise most of the
// time would go on fetching megabytes of old copies from memory.
static int64_t time_pass(unwinder *unwind, struct bench *bench, struct digest *digests)
{
	static uint8_t fresh[COPY_BYTES];
	int64_t took_ns = 0;
	vec_for_each(snapshot, &bench->snapshots) {
		bench->current = *snapshot;
		bench->current.stack.copy.data =
			memcpy(fresh, snapshot->stack.copy.data, snapshot->stack.copy.size);
		*digests = (struct digest){0};
		int64_t start_ns = monotonic_ns();
		unwind(bench, digests++);
		took_ns += monotonic_ns() - start_ns;
	}
	return took_ns;
}

struct timing {
	int64_t first_ns, later_ns;
};

static struct timing time_passes(unwinder *unwind, struct bench *bench, struct digest *digests)
{
	struct timing timing = {time_pass(unwind, bench, digests), INT64_MAX};
	for (int pass = 1; pass < PASSES; pass++) {
		int64_t took_ns = time_pass(unwind, bench, digests);
		timing.later_ns = MIN(timing.later_ns, took_ns);
	}
	return timing;
}

static bool digests_differ(const struct digest *a, const struct digest *b)
{
	return a->frames != b->frames || a->hash != b->hash;
}

static void compare_without_rules(struct bench *bench, const struct digest *by_rules)
{
	static struct digest derived[STACKS];
	vec_for_each(module, &bench->modules.all) {
		struct unwind_table *table = &(*module)->table;
		unwind_table_deinit(table);
		unwind_table_init(table, cpu_arch, &(*module)->image);
		table->frames.loaded = table->has_read_debug = true;
	}
	walker_deinit(&bench->walker);
	walker_init(&bench->walker, cpu_arch);
	time_pass(unwind_with_kelvin, bench, derived);
	size_t whole = 0, wrong = 0;
	for (size_t i = 0; i < STACKS; i++) {
		whole += derived[i].is_whole;
		wrong += derived[i].is_whole && by_rules[i].is_whole &&
			 digests_differ(&derived[i], &by_rules[i]);
	}
	printf("%zu %zu\n", whole, wrong);
}

static void compare(struct bench *bench)
{
	static struct digest ours[STACKS], theirs[STACKS];
	modules_init(&bench->modules, NULL, cpu_arch);
	walker_init(&bench->walker, cpu_arch);
	procfs_mappings(bench->pid, add_mapping, bench);
	struct timing kelvin = time_passes(unwind_with_kelvin, bench, ours);
	struct timing libdw = time_passes(unwind_with_libdw, bench, theirs);
	size_t frames = 0, disagreements = 0;
	for (size_t i = 0; i < STACKS; i++) {
		frames += ours[i].frames;
		disagreements += digests_differ(&ours[i], &theirs[i]);
	}
	printf("%d %zu %zu %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", STACKS, frames,
	       disagreements, kelvin.first_ns, kelvin.later_ns, libdw.first_ns, libdw.later_ns);
	compare_without_rules(bench, ours);
}

int main(int argc, char **argv)
{
	static struct bench bench;
	if (argc < 2 || (bench.pid = fork()) < 0)
		return EXIT_FAILURE;
	if (bench.pid == 0) {
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
		execvp(argv[1], argv + 1);
		_exit(EXIT_FAILURE);
	}
	bool is_ready = take_snapshots(&bench) && open_libdw(&bench);
	if (is_ready)
		compare(&bench);
	else
		fprintf(stderr, "%s must run for a few seconds, where ptrace is permitted\n",
			argv[1]);
	kill(bench.pid, SIGKILL);
	waitpid(bench.pid, NULL, 0);
	return is_ready ? EXIT_SUCCESS : EXIT_FAILURE;
}
