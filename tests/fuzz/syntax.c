// The input is a command line with a word on each line. Reports and exports run, on a small
// profile; of other actions, only the options, events and addresses are read.
#include "analysis/events/pmu/pmu.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "collect/remote/address.h"
#include "reports.h"
#include "scratch.h"
#include "script.h"
#include "targets.h"

// Any machine then has the counters of a Skylake.
static const struct pmu_machine *machine_with_counters(void)
{
	static const char *const files[][2] = {
		{"/proc/cpuinfo", "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 94\n"},
		{PMU_DEVICES "/software/type", "1\n"},
		{PMU_DEVICES "/cpu/type", "4\n"},
		{PMU_DEVICES "/cpu/format/event", "config:0-7,32-35\n"},
		{PMU_DEVICES "/cpu/format/umask", "config:8-15\n"},
		{PMU_DEVICES "/cpu/format/inv", "config:23\n"},
		{PMU_DEVICES "/cpu/format/cmask", "config:24-31\n"},
		{PMU_DEVICES "/cpu/format/ldlat", "config1:0-15\n"},
		{PMU_DEVICES "/cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n"},
		{"/sys/kernel/tracing/events/sched/sched_switch/id", "316\n"},
	};
	static struct pmu_machine machine;
	if (machine.root)
		return &machine;
	for (size_t i = 0; i < COUNT_OF(files); i++)
		scratch_write(files[i][0] + 1,
			      (struct bytes){(const uint8_t *)files[i][1], strlen(files[i][1])});
	pmu_machine_read(scratch.path, &machine);
	return &machine;
}

static const struct profile *small_profile(void)
{
	static struct profile profile;
	if (profile.stacks.count)
		return &profile;
	profile_init(&profile);
	const char *name = intern_string(&profile.strings, "main");
	vec_push(&profile.processes, (struct process){name, 7});
	vec_push(&profile.threads, (struct thread){name, 0, 7});
	for (uint32_t stack = STACK_TRUNCATED; stack <= STACK_PREEMPTED; stack++)
		samples_append(&profile.streams.items->samples,
			       (struct sample){profile.elapsed_ns += 100000000, 1000000, stack,
					       .cpu = stack});
	samples_finish(&profile.streams.items->samples);
	return &profile;
}

static void read_values(const struct arguments *arguments)
{
	scoped(event_plan) struct event_plan plan = {0};
	scoped(remote_address) struct remote_address address = {0};
	const char *events = argument_text(arguments, KNOB_EVENT_CONFIG);
	const char *system = argument_text(arguments, OPTION_TARGET_SYSTEM);
	if (events)
		fuzz_accepts(pmu_plan_events(machine_with_counters(), events, &plan));
	if (system)
		fuzz_accepts(remote_address_parse(system, &address));
	if (arguments->program)
		free(shell_join((const char *const *)arguments->program));
}

void fuzz_syntax(struct bytes input)
{
	scoped(script) struct script script = script_of(input);
	free(text_safe(script.text));
	scoped_vec VEC(char *) argv = {0};
	vec_push(&argv, "kelvin");
	while (script.rest && *script.rest)
		vec_push(&argv, strsep(&script.rest, "\n"));
	vec_push(&argv, NULL);

	scoped(arguments) struct arguments arguments = {0};
	if (!fuzz_accepts(arguments_parse(argv.items, &arguments)))
		return;
	if (arguments.action == ACTION_REPORT || arguments.action == ACTION_EXPORT)
		fuzz_accepts(run_reading_action(&arguments, small_profile()));
	else
		read_values(&arguments);
}
