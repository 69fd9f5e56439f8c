#include "analysis/events/pmu/machine.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <errno.h>

enum { MOST_FILE_BYTES = 16 << 20, ARM_LIMITED = 0x41 };

static char *rooted_path(const struct pmu_machine *machine, const char *format, va_list args)
{
	scoped_free char *path = xvasprintf(format, args);
	return xasprintf("%s%s", machine->root, path);
}

char *pmu_machine_file(const struct pmu_machine *machine, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	scoped_free char *path = rooted_path(machine, format, args);
	va_end(args);
	scoped_fd int fd = open_regular(path);
	if (fd < 0)
		return NULL;
	scoped(buffer) struct buffer text = {0};
	errno = read_to_end(fd, MOST_FILE_BYTES, &text);
	if (errno)
		return NULL;
	if (text.size && text.data[text.size - 1] == '\n')
		text.size--;
	return xstrdup(buffer_text(&text));
}

struct strings pmu_machine_folder(const struct pmu_machine *machine, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	scoped_free char *path = rooted_path(machine, format, args);
	va_end(args);
	return list_folder(path);
}

// A PMU of cores is called "cpu", or lists the CPUs that it serves.
static void find_cores(struct pmu_machine *machine)
{
	scoped(strings) struct strings pmus = pmu_machine_folder(machine, PMU_DEVICES);
	vec_for_each(name, &pmus) {
		scoped_free char *cpus = pmu_machine_file(machine, PMU_DEVICES "/%s/cpus", *name);
		if ((!cpus && strcmp(*name, "cpu") != 0) || machine->core_count == MOST_CORE_TYPES)
			continue;
		scoped_free char *type = pmu_machine_file(machine, PMU_DEVICES "/%s/type", *name);
		if (type)
			machine->cores[machine->core_count++] =
				(struct core_pmu){xstrdup(*name), strtoul(type, NULL, 10)};
	}
}

// What follows the colon on the first line of /proc/cpuinfo with this key; or "".
static const char *cpu_field(const char *cpuinfo, const char *key)
{
	for (const char *line = cpuinfo; (line = strstr(line, key)); line++) {
		const char *after = line + strlen(key) + strspn(line + strlen(key), " \t");
		if ((line == cpuinfo || line[-1] == '\n') && *after == ':')
			return after + 1 + strspn(after + 1, " ");
	}
	return "";
}

static unsigned cpu_number(const char *cpuinfo, const char *key)
{
	return strtoul(cpu_field(cpuinfo, key), NULL, 0);
}

static struct cpu_identity identify(const struct pmu_machine *machine, const char *cpuinfo)
{
	if (*cpu_field(cpuinfo, "CPU implementer")) {
		// The formulas are for machines whose cores are all alike.
		bool is_known = cpu_number(cpuinfo, "CPU implementer") == ARM_LIMITED &&
				machine->core_count == 1;
		return (struct cpu_identity){
			.vendor = VENDOR_ARM,
			.model = is_known ? cpu_number(cpuinfo, "CPU part") : 0,
			.revision = cpu_number(cpuinfo, "CPU variant") << 4 |
				    cpu_number(cpuinfo, "CPU revision"),
		};
	}
	scoped_free char *smt = pmu_machine_file(machine, "/sys/devices/system/cpu/smt/active");
	struct cpu_identity cpu = {.family = cpu_number(cpuinfo, "cpu family"),
				   .model = cpu_number(cpuinfo, "model"),
				   .has_smt = smt && *smt == '1'};
	const char *vendor = cpu_field(cpuinfo, "vendor_id");
	if (starts_with(vendor, "GenuineIntel"))
		cpu.vendor = VENDOR_INTEL;
	else if (starts_with(vendor, "AuthenticAMD"))
		cpu.vendor = VENDOR_AMD;
	return cpu;
}

void pmu_machine_read(const char *root, struct pmu_machine *machine)
{
	*machine = (struct pmu_machine){.root = root};
	find_cores(machine);
	scoped_free char *cpuinfo = pmu_machine_file(machine, "/proc/cpuinfo");
	if (!cpuinfo)
		return;
	struct cpu_identity cpu = identify(machine, cpuinfo);
	machine->vendor = cpu.vendor;
	machine->model = machine->core_count ? cpu_model_of(&cpu) : NULL;
	machine->is_virtual = strstr(cpuinfo, " hypervisor");
}

void pmu_machine_deinit(struct pmu_machine *machine)
{
	for (size_t i = 0; i < machine->core_count; i++)
		free(machine->cores[i].name);
	machine->core_count = 0;
}

struct error *pmu_machine_check(const struct pmu_machine *machine)
{
	if (machine->core_count)
		return NULL;
	scoped(strings) struct strings pmus = pmu_machine_folder(machine, PMU_DEVICES);
	if (!pmus.count)
		return error_with_hint(error_new("no hardware counters are listed in " PMU_DEVICES),
				       "mount /sys, or use a kernel built with CONFIG_PERF_EVENTS");
	return error_with_hint(error_new(machine->is_virtual
						 ? "this virtual machine has no hardware counters"
						 : "the kernel offers no hardware counters here"),
			       "use bare metal, or a virtual machine with a virtual PMU");
}
