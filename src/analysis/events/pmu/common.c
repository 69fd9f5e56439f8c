#include "analysis/events/pmu/common.h"

#include "base/macros.h"
#include "base/text.h"

#include <linux/perf_event.h>
#include <string.h>

// Events between samples. Each gives a busy core at most a few thousand samples a second, and is a
// prime so that it does not keep step with a loop.
enum {
	PERIOD_SLOTS = 10000019,
	PERIOD_CYCLES = 2000003,
	PERIOD_UNKNOWN = 1000003,
	PERIOD_CLOCK_NS = 1000003,
	PERIOD_ACCESSES = 400009,
	PERIOD_NEAR_MISSES = 100003,
	PERIOD_MISSES = 20011,
	PERIOD_FAULTS = 31,
	PERIOD_EACH = 1,
};

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id
#define CACHE(cache, op, result)                                                                   \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##op << 8 |       \
				    PERF_COUNT_HW_CACHE_RESULT_##result << 16

// clang-format off
#define CACHE_PAIR(prefix, cache, op, one, many, what, miss_period)                                \
	{prefix "-" many, CACHE(cache, op, ACCESS), PERIOD_ACCESSES, what ": " many},              \
	{prefix "-" one "-misses", CACHE(cache, op, MISS), miss_period, what ": " many " that missed"}
#define CACHE_EVENTS(prefix, cache, what, miss_period)                                             \
	CACHE_PAIR(prefix, cache, READ, "load", "loads", what, miss_period),                       \
	CACHE_PAIR(prefix, cache, WRITE, "store", "stores", what, miss_period),                    \
	CACHE_PAIR(prefix, cache, PREFETCH, "prefetch", "prefetches", what, miss_period)

const struct common_event common_events[] = {
	{"cpu-cycles", HARDWARE(CPU_CYCLES), PERIOD_CYCLES, "Core cycles while the thread ran",
	 {"cycles", "CPU_CLK_UNHALTED.THREAD", "CPU_CLK_UNHALTED.THREAD_P", "CPU_CLK_UNHALTED.CORE", "CPU_CLK_UNHALTED.CORE_P"}},
	{"instructions", HARDWARE(INSTRUCTIONS), PERIOD_CYCLES, "Instructions retired",
	 {"INST_RETIRED.ANY", "INST_RETIRED.ANY_P"}},
	{"ref-cycles", HARDWARE(REF_CPU_CYCLES), PERIOD_CYCLES, "Cycles at the nominal frequency",
	 {"CPU_CLK_UNHALTED.REF_TSC", "CPU_CLK_UNHALTED.REF"}},
	{"branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), PERIOD_ACCESSES, "Branches retired",
	 {"branches", "BR_INST_RETIRED.ALL_BRANCHES"}},
	{"branch-misses", HARDWARE(BRANCH_MISSES), PERIOD_MISSES, "Branches that were mispredicted",
	 {"BR_MISP_RETIRED.ALL_BRANCHES"}},
	{"cache-references", HARDWARE(CACHE_REFERENCES), PERIOD_NEAR_MISSES, "Accesses to a cache that depends on the CPU",
	 {"LONGEST_LAT_CACHE.REFERENCE"}},
	{"cache-misses", HARDWARE(CACHE_MISSES), PERIOD_MISSES, "Misses in that cache",
	 {"LONGEST_LAT_CACHE.MISS"}},
	{"bus-cycles", HARDWARE(BUS_CYCLES), PERIOD_NEAR_MISSES, "Cycles of the bus clock"},
	{"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND), PERIOD_CYCLES, "Cycles in which the front end delivered nothing",
	 {"idle-cycles-frontend"}},
	{"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND), PERIOD_CYCLES, "Cycles in which the back end took nothing",
	 {"idle-cycles-backend"}},
	CACHE_EVENTS("L1-dcache", L1D, "L1 data cache", PERIOD_NEAR_MISSES),
	CACHE_EVENTS("L1-icache", L1I, "L1 instruction cache", PERIOD_NEAR_MISSES),
	CACHE_EVENTS("LLC", LL, "Last-level cache", PERIOD_MISSES),
	CACHE_EVENTS("dTLB", DTLB, "Data TLB", PERIOD_MISSES),
	CACHE_EVENTS("node", NODE, "Local memory", PERIOD_MISSES),
	CACHE_PAIR("iTLB", ITLB, READ, "load", "loads", "Instruction TLB", PERIOD_MISSES),
	CACHE_PAIR("branch", BPU, READ, "load", "loads", "Branch predictor", PERIOD_MISSES),

	{"cpu-clock", SOFTWARE(CPU_CLOCK), PERIOD_CLOCK_NS, "Nanoseconds on a CPU, by a timer"},
	{"task-clock", SOFTWARE(TASK_CLOCK), PERIOD_CLOCK_NS, "Nanoseconds on a CPU, by the thread's clock"},
	{"page-faults", SOFTWARE(PAGE_FAULTS), PERIOD_FAULTS, "Page faults", {"faults"}},
	{"minor-faults", SOFTWARE(PAGE_FAULTS_MIN), PERIOD_FAULTS, "Page faults served from memory"},
	{"major-faults", SOFTWARE(PAGE_FAULTS_MAJ), PERIOD_EACH, "Page faults that waited for a disk"},
	{"context-switches", SOFTWARE(CONTEXT_SWITCHES), PERIOD_EACH, "Times that a thread left its CPU", {"cs"}, .needs_kernel = true},
	{"cpu-migrations", SOFTWARE(CPU_MIGRATIONS), PERIOD_EACH, "Times that a thread moved to another CPU", {"migrations"}, .needs_kernel = true},
	{"alignment-faults", SOFTWARE(ALIGNMENT_FAULTS), PERIOD_FAULTS, "Unaligned accesses that the kernel made up for"},
	{"emulation-faults", SOFTWARE(EMULATION_FAULTS), PERIOD_FAULTS, "Instructions that the kernel emulated"},
};

static const struct {
	const char *intel, *amd, *arm;
} equivalents[] = {
	{"BR_INST_RETIRED.ALL_BRANCHES", "branches", "BR_RETIRED"},
	{"BR_MISP_RETIRED.ALL_BRANCHES", "branch-misses", "BR_MIS_PRED_RETIRED"},
	{"L1D.REPLACEMENT", "ls_any_fills_from_sys.all", "L1D_CACHE_REFILL"},
	// The kernel's cache-references and cache-misses are those of L2 on AMD and of L1 on Arm.
	{"LONGEST_LAT_CACHE.REFERENCE", "l2_cache_req_stat.ic_dc_miss_in_l2", "LL_CACHE_RD"},
	{"LONGEST_LAT_CACHE.MISS", "ls_dmnd_fills_from_sys.dram_io_all", "LL_CACHE_MISS_RD"},
	{"MEM_LOAD_RETIRED.L3_MISS", "ls_dmnd_fills_from_sys.dram_io_all", "LL_CACHE_MISS_RD"},
	{"DTLB_LOAD_MISSES.WALK_COMPLETED", "ls_l1_d_tlb_miss.all_l2_miss", "DTLB_WALK"},
	{"ITLB_MISSES.WALK_COMPLETED", "bp_l1_tlb_miss_l2_tlb_miss.all", "ITLB_WALK"},
	{"UOPS_RETIRED.RETIRE_SLOTS", "ex_ret_ops", "OP_RETIRED"},
	{"UOPS_RETIRED.SLOTS", "ex_ret_ops", "OP_RETIRED"},
};

// The first word that a name contains counts.
static const struct {
	const char *word;
	uint64_t period;
} periods[] = {
	{"XCLK", PERIOD_MISSES}, {"ONE_THREAD_ACTIVE", PERIOD_MISSES},
	{"SLOT", PERIOD_SLOTS}, {"NOT_DELIVERED.CORE", PERIOD_SLOTS}, {"BUBBLES", PERIOD_SLOTS},
	{"CYC", PERIOD_CYCLES}, {"CLK", PERIOD_CYCLES}, {"STALL", PERIOD_CYCLES}, {"PEND", PERIOD_CYCLES},
	{"ACTIVE", PERIOD_CYCLES},
	{"TLB", PERIOD_MISSES}, {"dram", PERIOD_MISSES},
	{"L1", PERIOD_NEAR_MISSES}, {"L2", PERIOD_NEAR_MISSES}, {"fills", PERIOD_NEAR_MISSES},
	{"MISS", PERIOD_MISSES}, {"MISP", PERIOD_MISSES}, {"MIS_PRED", PERIOD_MISSES}, {"CLEARS", PERIOD_MISSES},
	{"BR_", PERIOD_ACCESSES}, {"BRANCH", PERIOD_ACCESSES},
	{"INST", PERIOD_CYCLES}, {"OPS", PERIOD_CYCLES}, {"OP_", PERIOD_CYCLES},
};
// clang-format on

const size_t common_event_count = COUNT_OF(common_events);

const struct common_event *common_event_named(const char *name)
{
	for (size_t i = 0; i < common_event_count; i++) {
		const struct common_event *event = &common_events[i];
		if (names_equal(name, event->name))
			return event;
		for (size_t j = 0; j < COUNT_OF(event->aliases) && event->aliases[j]; j++) {
			if (names_equal(name, event->aliases[j]))
				return event;
		}
	}
	return NULL;
}

const char *equivalent_event(const char *intel_name, enum cpu_vendor vendor)
{
	if (vendor != VENDOR_AMD && vendor != VENDOR_ARM)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(equivalents); i++) {
		if (names_equal(intel_name, equivalents[i].intel))
			return vendor == VENDOR_AMD ? equivalents[i].amd : equivalents[i].arm;
	}
	return NULL;
}

uint64_t period_for_name(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(periods); i++) {
		if (strcasestr(name, periods[i].word))
			return periods[i].period;
	}
	return PERIOD_UNKNOWN;
}
