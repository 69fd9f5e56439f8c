// Event names on machines that are made up of a /proc/cpuinfo and a sysfs. The expected codes are
// those that the vendors publish (see docs/metrics.md), and libpfm4 is a second witness.
#include "analysis/events/pmu/catalog.h"
#include "analysis/events/pmu/encode.h"
#include "analysis/events/pmu/list.h"
#include "analysis/events/pmu/pmu.h"
#include "analysis/events/present/readings.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"

#include <ftw.h>
#include <linux/perf_event.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cmocka.h>

enum { ARM_TYPE = 9, ATOM_TYPE = 10 };

#define INTEL(model)                                                                               \
	"vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel name\t: X\nmodel\t\t: " #model "\n"
#define AMD(family, model)                                                                         \
	"vendor_id\t: AuthenticAMD\ncpu family\t: " #family "\nmodel\t\t: " #model "\n"
#define ARM(part, revision)                                                                        \
	"CPU implementer\t: 0x41\nCPU variant\t: 0x0\nCPU part\t: " #part                          \
	"\nCPU revision\t: " #revision "\n"
#define HASWELL INTEL(63)
#define SKYLAKE INTEL(85)
#define ICE_LAKE INTEL(106)
#define SAPPHIRE_RAPIDS INTEL(143)
#define ALDER_LAKE INTEL(151)
#define METEOR_LAKE INTEL(170)
#define LUNAR_LAKE INTEL(189)
#define ZEN3 AMD(25, 1)
#define ZEN4 AMD(25, 17)
#define NEOVERSE_N1 ARM(0xd0c, 1)
#define NEOVERSE_V2 ARM(0xd4f, 0)

struct mock {
	char *root;
	const char *cpuinfo;
	struct pmu_machine machine;
	struct event_plan plan;
};

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status;
	(void)type;
	(void)place;
	return remove(path);
}

static void mock_deinit(struct mock *mock)
{
	if (mock->root)
		nftw(mock->root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
	pmu_machine_deinit(&mock->machine);
	event_plan_deinit(&mock->plan);
	free(mock->root);
}

static void put(const struct mock *mock, const char *folder, const char *name, const char *text)
{
	scoped_free char *path = xasprintf("%s%s/%s", mock->root, folder, name);
	for (char *slash = path + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	FILE *file = fopen(path, "we");
	assert_non_null(file);
	fprintf(file, "%s\n", text);
	fclose(file);
}

static void put_x86_pmu(const struct mock *mock, const char *folder, const char *type, bool is_amd)
{
	put(mock, folder, "type", type);
	if (strchr(path_basename(folder), '_'))
		put(mock, folder, "cpus", "0-7");
	put(mock, folder, "format/event", is_amd ? "config:0-7,32-35" : "config:0-7");
	put(mock, folder, "format/umask", "config:8-15");
	put(mock, folder, "format/edge", "config:18");
	put(mock, folder, "format/inv", "config:23");
	put(mock, folder, "format/cmask", "config:24-31");
	put(mock, folder, "format/ldlat", "config1:0-15");
	put(mock, folder, "events/cpu-cycles", is_amd ? "event=0x76" : "event=0x3c");
	put(mock, folder, "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
}

static void put_arm_pmu(const struct mock *mock)
{
	const char *folder = PMU_DEVICES "/armv8_pmuv3_0";
	put(mock, folder, "type", "9");
	put(mock, folder, "cpus", "0-7");
	put(mock, folder, "format/event", "config:0-15");
	put(mock, folder, "events/l1d_cache_refill", "event=0x0003");
	put(mock, folder, "events/br_retired", "event=0x0021");
	put(mock, folder, "events/br_mis_pred_retired", "event=0x0022");
	put(mock, folder, "events/dtlb_walk", "event=0x0034");
	put(mock, folder, "events/itlb_walk", "event=0x0035");
	put(mock, folder, "events/ll_cache_miss_rd", "event=0x0037");
}

// "hypervisor" in the cpuinfo takes the counters away, and " ht" turns SMT on.
static void mock_init(struct mock *mock, const char *cpuinfo)
{
	*mock = (struct mock){xstrdup("/tmp/kelvin-pmu-XXXXXX"), cpuinfo};
	assert_non_null(mkdtemp(mock->root));
	put(mock, "/proc", "cpuinfo", cpuinfo);
	put(mock, "/sys/devices/system/cpu/smt", "active", strstr(cpuinfo, " ht") ? "1" : "0");
	put(mock, PMU_DEVICES "/software", "type", "1");
	put(mock, "/sys/kernel/tracing/events/sched/sched_switch", "id", "316");
	put(mock, "/sys/kernel/tracing/events/syscalls/sys_enter_read", "id", "700");
	if (strcmp(cpuinfo, ALDER_LAKE) == 0 || strcmp(cpuinfo, METEOR_LAKE) == 0 ||
	    strcmp(cpuinfo, LUNAR_LAKE) == 0) {
		put_x86_pmu(mock, PMU_DEVICES "/cpu_core", "4", false);
		put_x86_pmu(mock, PMU_DEVICES "/cpu_atom", "10", false);
	} else if (strstr(cpuinfo, "CPU part")) {
		put_arm_pmu(mock);
	} else if (!strstr(cpuinfo, "hypervisor")) {
		put_x86_pmu(mock, PMU_DEVICES "/cpu", "4", strstr(cpuinfo, "AMD"));
	}
	pmu_machine_read(mock->root, &mock->machine);
}

// Keeps the files if they are the right ones, and empties the plan.
static void mock_become(struct mock *mock, const char *cpuinfo)
{
	event_plan_deinit(&mock->plan);
	if (mock->cpuinfo && strcmp(mock->cpuinfo, cpuinfo) == 0)
		return;
	mock_deinit(mock);
	mock_init(mock, cpuinfo);
}

static const struct planned_event *plan(struct mock *mock, const char *config)
{
	event_plan_deinit(&mock->plan);
	scoped_error struct error *err = pmu_plan_events(&mock->machine, config, &mock->plan);
	if (err)
		fail_msg("%s", err->message);
	return mock->plan.items;
}

#define RAW PERF_TYPE_RAW
#define COMMON(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id

// clang-format off
static const struct published {
	const char *cpuinfo, *name;
	uint32_t type;
	uint64_t config, config1;
} published[] = {
	{HASWELL, "INT_MISC.RECOVERY_CYCLES", RAW, 0x100030d},
	{SKYLAKE, "CPU_CLK_UNHALTED.THREAD", COMMON(CPU_CYCLES)},
	{SKYLAKE, "inst_retired.any", COMMON(INSTRUCTIONS)},
	{SKYLAKE, "CPU_CLK_UNHALTED.REF_TSC", COMMON(REF_CPU_CYCLES)},
	{SKYLAKE, "IDQ_UOPS_NOT_DELIVERED.CORE", RAW, 0x019c},
	{SKYLAKE, "UOPS_ISSUED.ANY", RAW, 0x010e},
	{SKYLAKE, "UOPS_RETIRED.RETIRE_SLOTS", RAW, 0x02c2},
	{SKYLAKE, "UOPS_RETIRED.RETIRE_SLOTS_PS", RAW, 0x02c2},
	{SKYLAKE, "INT_MISC.RECOVERY_CYCLES", RAW, 0x010d},
	{SKYLAKE, "DTLB_LOAD_MISSES.WALK_COMPLETED", RAW, 0x0e08},
	{SKYLAKE, "ITLB_MISSES.WALK_COMPLETED", RAW, 0x0e85},
	{SKYLAKE, "L1D.REPLACEMENT", RAW, 0x0151},
	{SKYLAKE "flags: ht", "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE", RAW, 0x023c},
	{SKYLAKE "flags: ht", "CPU_CLK_UNHALTED.REF_XCLK", RAW, 0x013c},
	{SKYLAKE, "UOPS_ISSUED.ANY:cmask=1:inv=yes", RAW, 0x180010e},
	{SKYLAKE, "UOPS_ISSUED.ANY:c1:i1:e1", RAW, 0x184010e},
	{SKYLAKE, "cycles:c=2", RAW, 0x200003c},
	{SKYLAKE, "r20d1", RAW, 0x20d1},
	{SKYLAKE, "cpu/event=0xa3, umask=6,cmask=6/u", RAW, 0x60006a3},
	{SKYLAKE, "cpu/mem-loads,ldlat=30/P", RAW, 0x01cd, 30},
	{SKYLAKE, "cpu/r0x1a8/", RAW, 0x01a8},
	{SKYLAKE, "dTLB-store-misses", PERF_TYPE_HW_CACHE, 0x10103},
	{SKYLAKE, "sched:sched_switch", PERF_TYPE_TRACEPOINT, 316},
	{SKYLAKE, "software/config=2/", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
	{ICE_LAKE, "TOPDOWN.SLOTS_P", RAW, 0x01a4},
	{ICE_LAKE, "TOPDOWN.BACKEND_BOUND_SLOTS", RAW, 0x02a4},
	{ICE_LAKE, "TOPDOWN:BACKEND_BOUND_SLOTS:u", RAW, 0x02a4},
	{ICE_LAKE, "UOPS_RETIRED.SLOTS", RAW, 0x02c2},
	{ICE_LAKE, "IDQ_UOPS_NOT_DELIVERED.CORE", RAW, 0x019c},
	{ICE_LAKE, "INT_MISC.UOP_DROPPING", RAW, 0x100d},
	{ICE_LAKE, "INT_MISC.CLEARS_COUNT", RAW, 0x104010d},
	{ICE_LAKE, "DTLB_LOAD_MISSES.WALK_COMPLETED", RAW, 0x0e08},
	{SAPPHIRE_RAPIDS, "TOPDOWN.SLOTS_P", RAW, 0x01a4},
	{SAPPHIRE_RAPIDS, "TOPDOWN.BACKEND_BOUND_SLOTS", RAW, 0x02a4},
	{SAPPHIRE_RAPIDS, "UOPS_RETIRED.SLOTS", RAW, 0x02c2},
	{SAPPHIRE_RAPIDS, "IDQ_UOPS_NOT_DELIVERED.CORE", RAW, 0x019c},
	{SAPPHIRE_RAPIDS, "INT_MISC.UOP_DROPPING", RAW, 0x10ad},
	{SAPPHIRE_RAPIDS, "L1D.REPLACEMENT", RAW, 0x0151},
	{SAPPHIRE_RAPIDS, "DTLB_LOAD_MISSES.WALK_COMPLETED", RAW, 0x0e12},
	{SAPPHIRE_RAPIDS, "ITLB_MISSES.WALK_COMPLETED", RAW, 0x0e11},
	{ALDER_LAKE, "TOPDOWN.SLOTS_P", RAW, 0x01a4},
	{ALDER_LAKE, "cpu_atom/event=0x71/", ATOM_TYPE, 0x71},
	{LUNAR_LAKE, "IDQ_BUBBLES.CORE", RAW, 0x019c},
	{ZEN3, "CPU_CLK_UNHALTED.CORE", COMMON(CPU_CYCLES)},
	{ZEN3, "INST_RETIRED.ANY", COMMON(INSTRUCTIONS)},
	{ZEN3, "BR_MISP_RETIRED.ALL_BRANCHES", COMMON(BRANCH_MISSES)},
	{ZEN3, "L1D.REPLACEMENT", RAW, 0xff44},
	{ZEN3, "LONGEST_LAT_CACHE.REFERENCE", RAW, 0x0964},
	{ZEN3, "MEM_LOAD_RETIRED.L3_MISS_PS", RAW, 0x4843},
	{ZEN3, "DTLB_LOAD_MISSES.WALK_COMPLETED", RAW, 0xf045},
	{ZEN3, "bp_l1_tlb_miss_l2_tlb_miss.all", RAW, 0x0f85},
	{ZEN4, "de_no_dispatch_per_slot.no_ops_from_frontend", RAW, 0x1000001a0},
	{ZEN4, "de_no_dispatch_per_slot.backend_stalls", RAW, 0x100001ea0},
	{ZEN4, "de_no_dispatch_per_slot.smt_contention", RAW, 0x1000060a0},
	{ZEN4, "cpu/event=0x1a0,umask=0x1e/", RAW, 0x100001ea0},
	{ZEN4, "de_src_op_disp.all", RAW, 0x07aa},
	{ZEN4, "UOPS_RETIRED.RETIRE_SLOTS", RAW, 0x00c1},
	{NEOVERSE_N1, "CPU_CLK_UNHALTED.THREAD", COMMON(CPU_CYCLES)},
	{NEOVERSE_N1, "BR_MISP_RETIRED.ALL_BRANCHES", ARM_TYPE, 0x22},
	{NEOVERSE_N1, "LONGEST_LAT_CACHE.MISS", ARM_TYPE, 0x37},
	{NEOVERSE_N1, "DTLB_WALK", ARM_TYPE, 0x34},
	{NEOVERSE_N1, "cpu/event=0x8/", ARM_TYPE, 0x08},
	{NEOVERSE_V2, "STALL_SLOT", ARM_TYPE, 0x3f},
	{NEOVERSE_V2, "STALL_SLOT_FRONTEND", ARM_TYPE, 0x3e},
	{NEOVERSE_V2, "stall_slot_backend", ARM_TYPE, 0x3d},
	{NEOVERSE_V2, "OP_SPEC", ARM_TYPE, 0x3b},
	{NEOVERSE_V2, "OP_RETIRED", ARM_TYPE, 0x3a},
	{NEOVERSE_V2, "BR_MIS_PRED", ARM_TYPE, 0x10},
	{ARM(0xd84, 0), "STALL_FRONTEND_FLUSH", ARM_TYPE, 0x8162},
};
// clang-format on

static void test_names_have_their_published_encodings(void **state)
{
	(void)state;
	scoped(mock) struct mock mock = {0};
	for (size_t i = 0; i < COUNT_OF(published); i++) {
		const struct published *known = &published[i];
		mock_become(&mock, known->cpuinfo);
		const struct planned_event *event = plan(&mock, known->name);
		const struct event_encoding *got = &event->encodings[0];
		if (event->encoding_count != 1 || got->type != known->type ||
		    got->config != known->config || got->config1 != known->config1)
			fail_msg("%s is %u:%#llx", known->name, got->type, (long long)got->config);
		assert_string_equal(event->name, known->name);
	}
}

// libpfm4 takes its CPU from the environment, and only once in a process.
static int count_disagreements(const char *pmu, const struct cpu_model *model, const char *more,
			       uint64_t more_config)
{
	setenv("LIBPFM_FORCE_PMU", pmu, true);
	struct planned_event other = {0};
	catalog_encode(more, &other);
	int wrong = other.encodings[0].config != more_config;
	const struct model_event *own;
	for (unsigned i = 0; (own = cpu_model_event(model, i)); i++) {
		other = (struct planned_event){0};
		catalog_encode(own->name, &other);
		if (other.encoding_count && other.encodings[0].config != own->config) {
			fprintf(stderr, "%s::%s is %#llx\n", pmu, own->name,
				(long long)other.encodings[0].config);
			wrong++;
		}
	}
	return wrong;
}

static void test_libpfm_agrees_and_knows_the_other_events(void **state)
{
	(void)state;
#ifndef __x86_64__
	skip(); // libpfm4 has only the tables of its own architecture
#endif
	static const struct {
		const char *pmu, *cpuinfo, *event;
		uint64_t config;
	} cpus[] = {
		{"skx", SKYLAKE "flags: ht", "CYCLE_ACTIVITY.STALLS_L3_MISS", 0x60006a3},
		{"icx", ICE_LAKE, "FP_ARITH_INST_RETIRED.SCALAR_DOUBLE", 0x01c7},
		{"spr", SAPPHIRE_RAPIDS, "mem_load_retired:l3_miss", 0x20d1},
		{"spr", SAPPHIRE_RAPIDS, "TOPDOWN.BAD_SPEC_SLOTS", 0x04a4},
		{"amd64_fam19h_zen3", ZEN3, "RETIRED_OPS", 0x00c1},
		{"amd64_fam19h_zen4", ZEN4, "DISPATCH_STALLS_1.BE_STALLS", 0x100001ea0},
	};
	for (size_t i = 0; i < COUNT_OF(cpus); i++) {
		scoped(mock) struct mock mock = {0};
		mock_init(&mock, cpus[i].cpuinfo);
		pid_t child = fork();
		if (!child)
			_exit(count_disagreements(cpus[i].pmu, mock.machine.model, cpus[i].event,
						  cpus[i].config));
		int status = -1;
		waitpid(child, &status, 0);
		if (status)
			fail_msg("libpfm4 disagrees on %s", cpus[i].pmu);
	}
}

static void test_modifiers_set_the_period_the_scope_and_the_precision(void **state)
{
	(void)state;
	scoped(mock) struct mock mock = {0};
	mock_init(&mock, SKYLAKE);
	const struct planned_event *events = plan(
		&mock, " CPU_CLK_UNHALTED.THREAD:sa=5000:USR, cycles:kpp,cycles:os=no:precise=no,"
		       "cpu/event=0xc0,period=77,name=mine/uk,,faults:sa=0,cs,cs,"
		       "syscalls:sys_enter_read:sa=3,cycles/period=9/\r\n");
	static const struct planned_event expected[] = {
		{"CPU_CLK_UNHALTED.THREAD:USR", .period = 5000, .excludes_kernel = true,
		 .uses_counter = true},
		{"cycles:kpp", .period = 2000003, 2, .excludes_user = true, .needs_kernel = true,
		 .uses_counter = true},
		{"cycles:os=no:precise=no", .period = 2000003, .excludes_kernel = true,
		 .uses_counter = true},
		{"mine", .period = 77, .needs_kernel = true, .uses_counter = true},
		{"faults"},
		{"cs", .period = 1, .needs_kernel = true},
		{"syscalls:sys_enter_read", .period = 3},
		{"cycles/period=9/", .period = 9, .uses_counter = true},
	};
	assert_int_equal(mock.plan.count, COUNT_OF(expected));
	for (size_t i = 0; i < COUNT_OF(expected); i++) {
		assert_string_equal(events[i].name, expected[i].name);
		assert_int_equal(events[i].period, expected[i].period);
		assert_int_equal(events[i].precision, expected[i].precision);
		assert_int_equal(events[i].excludes_user, expected[i].excludes_user);
		assert_int_equal(events[i].excludes_kernel, expected[i].excludes_kernel);
		assert_int_equal(events[i].needs_kernel, expected[i].needs_kernel);
		assert_int_equal(events[i].uses_counter, expected[i].uses_counter);
	}
}

static void test_an_event_is_precise_only_if_that_is_needed_and_possible(void **state)
{
	(void)state;
	static const struct {
		const char *cpuinfo, *config;
		uint8_t precision;
	} events[] = {
		{HASWELL, "UOPS_RETIRED.RETIRE_SLOTS_PS", ANY_PRECISION},
		{HASWELL, "UOPS_ISSUED.ANY:P", 0},
		{SKYLAKE, "UOPS_RETIRED.RETIRE_SLOTS_PS", 0},
		{SKYLAKE, "ref-cycles:precise=yes", 0},
		{SKYLAKE, "L1-dcache-load-misses:P", 0},
		{SKYLAKE, "L1-dcache-loads:P", ANY_PRECISION},
		{SKYLAKE, "cycles:ppp", 3},
		{SKYLAKE, "r20d1", 0},
		{SKYLAKE, "r20d1:P", ANY_PRECISION},
		{SKYLAKE, "r20d1:P:sa=0", 0},
		{SKYLAKE, "r01c0", ANY_PRECISION},
		{SAPPHIRE_RAPIDS, "cycles", 0},
		{SAPPHIRE_RAPIDS, "L1D.REPLACEMENT:pp", 2},
		{SAPPHIRE_RAPIDS, "cpu/mem-loads/", ANY_PRECISION},
		{ALDER_LAKE, "MEM_LOAD_RETIRED.L1_MISS", 0},
		{ALDER_LAKE, "MEM_LOAD_RETIRED.L1_MISS_PS", ANY_PRECISION},
		{ZEN4, "cycles", 0},
	};
	scoped(mock) struct mock mock = {0};
	for (size_t i = 0; i < COUNT_OF(events); i++) {
		mock_become(&mock, events[i].cpuinfo);
		if (plan(&mock, events[i].config)->precision != events[i].precision)
			fail_msg("%s has precision %d", events[i].config,
				 mock.plan.items->precision);
	}
}

static void test_the_miss_rates_of_a_hybrid_cpu_count_on_all_its_cores(void **state)
{
	(void)state;
	static const struct {
		const char *cpuinfo, *name;
		uint64_t efficient, performance;
	} misses[] = {
		{ALDER_LAKE, "MEM_LOAD_RETIRED.L1_MISS", 0x08d1, 0x08d1},
		{ALDER_LAKE, "DTLB_LOAD_MISSES.WALK_COMPLETED", 0x0e08, 0x0e12},
		{ALDER_LAKE, "ITLB_MISSES.WALK_COMPLETED", 0x0e85, 0x0e11},
		{METEOR_LAKE, "MEM_LOAD_RETIRED.L1_MISS", 0x40d1, 0x08d1},
		{LUNAR_LAKE, "MEM_LOAD_RETIRED.L1_MISS", 0x40d1, 0x08d1},
		{LUNAR_LAKE, "ITLB_MISSES.WALK_COMPLETED", 0x0e85, 0x0e11},
	};
	scoped(mock) struct mock mock = {0};
	for (size_t i = 0; i < COUNT_OF(misses); i++) {
		mock_become(&mock, misses[i].cpuinfo);
		pmu_plan_analysis(&mock.machine, "uarch-exploration", &mock.plan);
		struct planned_event found = {0};
		vec_for_each(event, &mock.plan)
			found = strcmp(event->name, misses[i].name) == 0 ? *event : found;
		assert_int_equal(found.encoding_count, 2);
		assert_int_equal(found.encodings[0].type, ATOM_TYPE);
		assert_int_equal(found.encodings[0].config, misses[i].efficient);
		assert_int_equal(found.encodings[1].config, misses[i].performance);
	}
}

static void test_a_hybrid_cpu_has_an_encoding_for_each_type_of_core(void **state)
{
	(void)state;
	scoped(mock) struct mock mock = {0};
	mock_init(&mock, ALDER_LAKE);
	const struct planned_event *events = plan(&mock, "INST_RETIRED.ANY,r00c4,page-faults");
	assert_int_equal(events[0].encoding_count, 2);
	assert_int_equal(events[0].encodings[0].config, 0xa00000001);
	assert_int_equal(events[0].encodings[1].config, 0x400000001);
	assert_int_equal(events[1].encodings[0].type, ATOM_TYPE);
	assert_int_equal(events[1].encodings[1].type, RAW);
	assert_int_equal(events[2].encoding_count, 1);
}

static void test_a_refusal_names_its_cause_and_a_cure(void **state)
{
	(void)state;
	// clang-format off
	static const struct {
		const char *cpuinfo, *config, *cause, *cure;
		bool is_usage;
	} refusals[] = {
		{SKYLAKE, "cycles,UOPS_ISUED.ANY", "'UOPS_ISUED.ANY': no such event", "mean 'UOPS_ISSUED.ANY'", true},
		{SKYLAKE, "sched:sched_swich", "no such event", "'sched:sched_switch'", true},
		{SKYLAKE, "cycles:fast", "unknown modifier 'fast'", "cmask=N", true},
		{SKYLAKE, "cpu/event=1/x", "unknown modifier 'x'", "sa=N", true},
		{SKYLAKE, "cycles:sa=-1", "no number", ":sa=100003", true},
		{SKYLAKE, "cycles:sa=9223372036854775808", "no number", ":sa=100003", true},
		{SKYLAKE, "cycles:sa=5,cycles:sa=7", "given twice", "keep one", true},
		{SKYLAKE, "cpu/event=0x1a0/", "does not fit", "format/event", true},
		{SKYLAKE, "cpu/evnt=1/", "no field or event 'evnt'", "umask", true},
		{SKYLAKE, "cpu/event=x/", "not a number", "0x", true},
		{SKYLAKE, "cpu/event=1,umask=2", "slashes", "cpu/event", true},
		{SKYLAKE, "cpo/event=1/", "unknown PMU", "'cpu'", true},
		{SKYLAKE, "{cycles,instructions}", "groups", "braces", true},
		{SKYLAKE, "cs:u", "only in the kernel", "leave out", true},
		{SKYLAKE, "cycles:usr=no:os=no", "both", "leave out", true},
		{SKYLAKE, "faults:cmask=1", "only a hardware event", "leave", true},
		{SKYLAKE, " , ", "names no event", "-event-list", true},
		{SKYLAKE, "UOPS_ISSUED.ANY:pp", "no precise form", "leave out"},
		{ZEN3, "CPU_CLK_UNHALTED.REF_TSC", "reference cycles", "CPU_CLK_UNHALTED.THREAD"},
		{NEOVERSE_N1, "LONGEST_LAT_CACHE.REFERENCE", "LL_CACHE_RD", "-event-list"},
		{ZEN3 "flags: hypervisor", "cycles", "virtual machine has no hardware", "page-faults"},
		{ZEN3 "flags: hypervisor", "r00c0", "virtual machine has no hardware", "page-faults"},
		{ZEN3 "flags: hypervisor", "cpu/event=1/", "virtual machine has no hardware", "page-faults"},
		{ZEN3 "flags: hypervisor", "L2_RQSTS.MISS", "virtual machine has no hardware", "page-faults"},
		{ZEN3 "flags: hypervisor", "page-fault", "no such event", "mean 'page-faults'", true},
	};
	// clang-format on
	scoped(mock) struct mock mock = {0};
	for (size_t i = 0; i < COUNT_OF(refusals); i++) {
		mock_become(&mock, refusals[i].cpuinfo);
		scoped_error struct error *err =
			pmu_plan_events(&mock.machine, refusals[i].config, &mock.plan);
		if (!err)
			fail_msg("%s is accepted", refusals[i].config);
		else if (!strstr(err->message, refusals[i].cause) ||
			 !strstr(err->hint, refusals[i].cure) || err->usage != refusals[i].is_usage)
			fail_msg("%s; %s", err->message, err->hint);
	}
}

static bool is_prime(uint64_t number)
{
	for (uint64_t divisor = 2; divisor * divisor <= number; divisor++) {
		if (number % divisor == 0)
			return false;
	}
	return number;
}

static void plan_listed(void *context, const struct listed_event *event)
{
	struct mock *mock = context;
	struct planned_event unused = {0};
	// Some of libpfm4's events need a value that only the user has.
	if (event->source != SOURCE_CPU || encode_basic_event(&mock->machine, event->name, &unused))
		assert_true(is_prime(plan(mock, event->name)->period));
}

static void test_what_is_listed_can_be_planned_with_a_prime_period(void **state)
{
	(void)state;
	static const char *const cpus[] = {SKYLAKE "flags: ht", ALDER_LAKE, ZEN4, NEOVERSE_V2};
	for (size_t i = 0; i < COUNT_OF(cpus); i++) {
		scoped(mock) struct mock mock = {0};
		mock_init(&mock, cpus[i]);
		pmu_list_events(&mock.machine, plan_listed, &mock);
		assert_string_equal(mock.plan.items[0].name, "syscalls:sys_enter_read");
	}
}

// How many metrics of pipeline slots, and how many others for each row, the plan's events give.
static void count_metrics(const struct mock *mock, const char *model, size_t *slots, size_t *rates)
{
	scoped(profile) struct profile profile = {0};
	if (model)
		vec_push(&profile.info, (struct info_entry){INFO_CPU_MODEL, model});
	vec_for_each(event, &mock->plan)
		vec_push(&profile.events, (struct event){event->name, event->period});
	scoped(gauges) struct gauges gauges = {0};
	gauges_init(&gauges, &profile, true);
	vec_for_each(gauge, &gauges.list) {
		*slots += gauge->metric->unit == GIVES_SLOTS;
		*rates += gauge->metric->unit != GIVES_SLOTS && gauge->metric->brief;
	}
}

static void test_an_exploration_has_the_events_that_its_formulas_need(void **state)
{
	(void)state;
	static const struct {
		const char *cpuinfo, *model;
		size_t slots;
	} cpus[] = {
		{HASWELL, "haswell", 4},
		{HASWELL "flags: ht", "haswell-smt", 4},
		{SKYLAKE, "skylake", 4},
		{SKYLAKE "flags: ht", "skylake-smt", 4},
		{ICE_LAKE, "icelake", 4},
		{SAPPHIRE_RAPIDS, "sapphirerapids", 4},
		{ALDER_LAKE, "alderlake", 4},
		{LUNAR_LAKE, "lunarlake", 4},
		{INTEL(92), NULL, 0},
		{AMD(23, 49), NULL, 0},
		{ZEN3, "zen3", 0},
		{AMD(25, 80), "zen3", 0},
		{ZEN4, "zen4", 5},
		{AMD(25, 160), "zen4", 5},
		{AMD(26, 2), "zen5", 5},
		{NEOVERSE_N1, NULL, 0},
		{ARM(0xd49, 0), "neoverse-n2-r0p2", 4},
		{ARM(0xd49, 3), "neoverse-n2", 4},
		{ARM(0xd8e, 0), "neoverse-n3", 4},
		{ARM(0xd40, 1), "neoverse-v1", 4},
		{NEOVERSE_V2, "neoverse-v2", 4},
		{ARM(0xd84, 0), "neoverse-v3", 4},
	};
	for (size_t i = 0; i < COUNT_OF(cpus); i++) {
		scoped(mock) struct mock mock = {0};
		mock_init(&mock, cpus[i].cpuinfo);
		const char *model = mock.machine.model ? mock.machine.model->name : NULL;
		assert_string_equal(model ?: "", cpus[i].model ?: "");
		pmu_plan_analysis(&mock.machine, "uarch-exploration", &mock.plan);
		vec_for_each(event, &mock.plan)
			assert_int_equal(event->precision, 0);
		size_t slots = 0, rates = 0;
		count_metrics(&mock, model, &slots, &rates);
		assert_int_equal(slots, cpus[i].slots);
		assert_int_equal(rates, 6); // CPI, branches, two caches and two TLBs
	}
}

static void test_an_analysis_takes_what_the_machine_has(void **state)
{
	(void)state;
	static const struct {
		const char *cpuinfo, *analysis;
		size_t counters, others;
	} analyses[] = {
		{ZEN3, "hotspots", 2, 0},
		{ZEN3, "performance-snapshot", 8, 4},
		{ZEN3, "runsa", 0, 0},
		{ZEN3 "flags: hypervisor", "hotspots", 0, 0},
		{ZEN3 "flags: hypervisor", "uarch-exploration", 0, 4},
	};
	for (size_t i = 0; i < COUNT_OF(analyses); i++) {
		scoped(mock) struct mock mock = {0};
		mock_init(&mock, analyses[i].cpuinfo);
		pmu_plan_analysis(&mock.machine, analyses[i].analysis, &mock.plan);
		size_t counters = 0;
		vec_for_each(event, &mock.plan) {
			counters += event->uses_counter;
			assert_true(event->is_optional);
			assert_int_equal(!event->period,
					 !!strstr(analyses[i].analysis, "snapshot"));
		}
		assert_int_equal(counters, analyses[i].counters);
		assert_int_equal(mock.plan.count - counters, analyses[i].others);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		// First, before anything has loaded libpfm4 for the real CPU.
		cmocka_unit_test(test_libpfm_agrees_and_knows_the_other_events),
		cmocka_unit_test(test_names_have_their_published_encodings),
		cmocka_unit_test(test_modifiers_set_the_period_the_scope_and_the_precision),
		cmocka_unit_test(test_an_event_is_precise_only_if_that_is_needed_and_possible),
		cmocka_unit_test(test_the_miss_rates_of_a_hybrid_cpu_count_on_all_its_cores),
		cmocka_unit_test(test_a_hybrid_cpu_has_an_encoding_for_each_type_of_core),
		cmocka_unit_test(test_a_refusal_names_its_cause_and_a_cure),
		cmocka_unit_test(test_what_is_listed_can_be_planned_with_a_prime_period),
		cmocka_unit_test(test_an_exploration_has_the_events_that_its_formulas_need),
		cmocka_unit_test(test_an_analysis_takes_what_the_machine_has),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
