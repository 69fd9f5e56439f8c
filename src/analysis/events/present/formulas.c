#include "analysis/events/present/formulas.h"

#include "base/macros.h"

#include <string.h>

#define FOUR_WIDE " haswell skylake "
#define FOUR_WIDE_SMT " haswell-smt skylake-smt "
#define BEFORE_ICE_LAKE FOUR_WIDE FOUR_WIDE_SMT
#define ICE_LAKE " icelake "
#define GOLDEN_COVE " sapphirerapids alderlake "
#define LION_COVE " lunarlake "
#define FROM_ICE_LAKE ICE_LAKE GOLDEN_COVE LION_COVE
#define ZEN " zen4 zen5 "
#define EARLY_N2 " neoverse-n2-r0p2 "
#define N2_AND_V2 EARLY_N2 " neoverse-n2 neoverse-v2 "
#define V1 " neoverse-v1 "
#define N3_AND_V3 " neoverse-n3 neoverse-v3 "
#define NEOVERSE N2_AND_V2 V1 N3_AND_V3

// clang-format off
const struct formula formulas[] = {
	// Spellings: VTune's, perf's, AMD's and Arm's. '_' also stands for '-'.
	{"cycles", "CPU_CLK_UNHALTED.THREAD"}, {"cycles", "CPU_CLK_UNHALTED.THREAD_P"},
	{"cycles", "CPU_CLK_UNHALTED.CORE"}, {"cycles", "CPU_CLK_UNHALTED.CORE_P"},
	{"cycles", "cycles"}, {"cycles", "cpu_cycles"}, {"cycles", "ls_not_halted_cyc"},
	{"cycles", "UNHALTED_CORE_CYCLES"}, {"cycles", "CYCLES_NOT_IN_HALT"},
	{"instructions", "INST_RETIRED.ANY"}, {"instructions", "INST_RETIRED.ANY_P"},
	{"instructions", "INST_RETIRED.PREC_DIST"}, {"instructions", "instructions"},
	{"instructions", "ex_ret_instr"}, {"instructions", "INST_RETIRED"},
	{"instructions", "INSTRUCTION_RETIRED"}, {"instructions", "INSTRUCTIONS_RETIRED"},
	{"instructions", "RETIRED_INSTRUCTIONS"},
	{"branches", "BR_INST_RETIRED.ALL_BRANCHES"}, {"branches", "branches"},
	{"branches", "branch_instructions"}, {"branches", "ex_ret_brn"}, {"branches", "BR_RETIRED"},
	{"mispredicts", "BR_MISP_RETIRED.ALL_BRANCHES"}, {"mispredicts", "branch_misses"},
	{"mispredicts", "ex_ret_brn_misp"}, {"mispredicts", "BR_MIS_PRED_RETIRED"},
	{"l1_misses", "L1D.REPLACEMENT"}, {"l1_misses", "ls_any_fills_from_sys.all"},
	{"l1_misses", "L1D_CACHE_REFILL"}, {"l1_misses", "MEM_LOAD_RETIRED.L1_MISS"},
	{"l1_misses", "L1_dcache_load_misses"},
	{"llc_misses", "LONGEST_LAT_CACHE.MISS"}, {"llc_misses", "MEM_LOAD_RETIRED.L3_MISS"},
	{"llc_misses", "ls_dmnd_fills_from_sys.dram_io_all"}, {"llc_misses", "LL_CACHE_MISS_RD"},
	{"llc_misses", "LLC_load_misses"},
	{"data_walks", "DTLB_LOAD_MISSES.WALK_COMPLETED"}, {"data_walks", "ls_l1_d_tlb_miss.all_l2_miss"},
	{"data_walks", "DTLB_WALK"}, {"data_walks", "dTLB_load_misses"},
	{"code_walks", "ITLB_MISSES.WALK_COMPLETED"}, {"code_walks", "bp_l1_tlb_miss_l2_tlb_miss.all"},
	{"code_walks", "ITLB_WALK"}, {"code_walks", "iTLB_load_misses"},
	{"faults", "page_faults"}, {"faults", "faults"},
	{"switches", "context_switches"}, {"switches", "cs"},

	// Intel: the TMA metrics of github.com/intel/perfmon. A thread has half the slots of a core
	// while it shares it.
	{"slots", "4 * $cycles", FOUR_WIDE},
	{"slots", "2 * $cycles * (1 + CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE / CPU_CLK_UNHALTED.REF_XCLK)", FOUR_WIDE_SMT},
	{"retiring", "UOPS_RETIRED.RETIRE_SLOTS / $slots", BEFORE_ICE_LAKE},
	{"front_end", "IDQ_UOPS_NOT_DELIVERED.CORE / $slots", BEFORE_ICE_LAKE},
	{"speculation", "(UOPS_ISSUED.ANY - UOPS_RETIRED.RETIRE_SLOTS + 4 * INT_MISC.RECOVERY_CYCLES) / $slots", BEFORE_ICE_LAKE},
	{"back_end", "1 - $retiring - $front_end - $speculation", BEFORE_ICE_LAKE},

	// The same source, with general-purpose events in place of the fields of PERF_METRICS.
	{"slots", "TOPDOWN.SLOTS_P", FROM_ICE_LAKE},
	{"retiring", "UOPS_RETIRED.SLOTS / $slots", FROM_ICE_LAKE},
	{"front_end", "(IDQ_UOPS_NOT_DELIVERED.CORE - INT_MISC.UOP_DROPPING) / $slots", ICE_LAKE GOLDEN_COVE},
	{"front_end", "IDQ_BUBBLES.CORE / $slots", LION_COVE},
	{"back_end", "(TOPDOWN.BACKEND_BOUND_SLOTS + 5 * INT_MISC.CLEARS_COUNT) / $slots", ICE_LAKE},
	{"back_end", "TOPDOWN.BACKEND_BOUND_SLOTS / $slots", GOLDEN_COVE LION_COVE},
	{"speculation", "1 - $retiring - $front_end - $back_end", FROM_ICE_LAKE},

	// AMD: the PipelineL1 metrics that AMD gives in Linux's tools/perf/pmu-events.
	{"slots", "6 * $cycles", " zen4 "},
	{"slots", "8 * $cycles", " zen5 "},
	{"retiring", "ex_ret_ops / $slots", ZEN},
	{"front_end", "de_no_dispatch_per_slot.no_ops_from_frontend / $slots", ZEN},
	{"speculation", "(de_src_op_disp.all - ex_ret_ops) / $slots", ZEN},
	{"back_end", "de_no_dispatch_per_slot.backend_stalls / $slots", ZEN},
	{"sibling", "de_no_dispatch_per_slot.smt_contention / $slots", ZEN},

	// Arm: each core's specification in Arm's Telemetry Solution. Before r0p3, N2 counts one stall
	// too many in each cycle. Cycles lost to a flush move from the stalls to bad speculation.
	{"slots", "5 * $cycles", EARLY_N2 " neoverse-n2 neoverse-n3 "},
	{"slots", "8 * $cycles", " neoverse-v1 neoverse-v2 "},
	{"slots", "10 * $cycles", " neoverse-v3 "},
	{"false_stalls", "$cycles", EARLY_N2},
	{"false_stalls", "0", NEOVERSE},
	{"front_flush", "BR_MIS_PRED / $cycles", N2_AND_V2},
	{"front_flush", "4 * BR_MIS_PRED / $cycles", V1},
	{"front_flush", "STALL_FRONTEND_FLUSH / $cycles", N3_AND_V3},
	{"back_flush", "3 * BR_MIS_PRED / $cycles", N2_AND_V2},
	{"back_flush", "0", V1 N3_AND_V3},
	{"issuing", "1 - (STALL_SLOT - $false_stalls) / $slots", NEOVERSE},
	{"retiring", "$issuing * OP_RETIRED / OP_SPEC", NEOVERSE},
	{"front_end", "(STALL_SLOT_FRONTEND - $false_stalls) / $slots - $front_flush", NEOVERSE},
	{"speculation", "$issuing - $retiring + $front_flush + $back_flush", NEOVERSE},
	{"back_end", "STALL_SLOT_BACKEND / $slots - $back_flush", NEOVERSE},
};

#define EXPLORE "-collect uarch-exploration"
#define SAMPLE(event) "-collect-with runsa -knob event-config=" event

// The thresholds of the slots are those of Intel's TMA. The others are rules of thumb.
const struct event_metric event_metrics[] = {
	{"Clockticks", NULL, GIVES_COUNT, "$cycles"},
	{"Instructions Retired", NULL, GIVES_COUNT, "$instructions"},
	{"CPI Rate", "CPI", GIVES_RATIO, "$cycles / $instructions", "$instructions", 1,
	 "Instructions wait more than they work: look for cache misses, mispredicted branches and "
	 "long chains of dependent operations.", EXPLORE},
	{"Retiring", "Retiring", GIVES_SLOTS, "100 * $retiring", "$slots", 70,
	 "The pipeline is nearly full, so only fewer instructions will help: vectorize the hot "
	 "loops, or do less work.", "-collect hotspots"},
	{"Front-End Bound", "Front End", GIVES_SLOTS, "100 * $front_end", "$slots", 15,
	 "The core waits for instructions: make the hot code smaller and keep it together, with "
	 "profile-guided and link-time optimization.", EXPLORE},
	{"Bad Speculation", "Bad Spec", GIVES_SLOTS, "100 * $speculation", "$slots", 15,
	 "Work is thrown away after wrong guesses: make the hot branches predictable, or replace "
	 "them by arithmetic.", EXPLORE},
	{"Back-End Bound", "Back End", GIVES_SLOTS, "100 * $back_end", "$slots", 20,
	 "Instructions wait for data or for an execution unit: if miss rates are high, improve "
	 "locality; otherwise shorten chains of dependent operations and avoid division.", EXPLORE},
	{"SMT Contention", "SMT", GIVES_SLOTS, "100 * $sibling", "$slots", 20,
	 "The core's other thread takes many of the slots: try one thread for each core.", EXPLORE},
	{"Branch Mispredict Rate", "Mispredicts", GIVES_PERCENT, "100 * $mispredicts / $branches", "$branches", 5,
	 "Many branches are guessed wrongly: sort the data that they depend on, or replace them by "
	 "arithmetic.", EXPLORE},
	{"L1D MPKI", "L1D MPKI", GIVES_RATIO, "1000 * $l1_misses / $instructions", "$instructions", 40,
	 "Data often misses the first cache: work on smaller blocks, and walk memory in order.", EXPLORE},
	{"LLC MPKI", "LLC MPKI", GIVES_RATIO, "1000 * $llc_misses / $instructions", "$instructions", 2,
	 "Data often comes from memory: shrink the working set, and prefer arrays to linked "
	 "structures.", EXPLORE},
	{"DTLB MPKI", "DTLB MPKI", GIVES_RATIO, "1000 * $data_walks / $instructions", "$instructions", 1,
	 "Data is spread over too many pages: keep it closer together, or use huge pages.", EXPLORE},
	{"ITLB MPKI", "ITLB MPKI", GIVES_RATIO, "1000 * $code_walks / $instructions", "$instructions", 0.5,
	 "Code is spread over too many pages: order functions by a profile, or put them in huge "
	 "pages.", EXPLORE},
	// Which cache the kernel's events mean depends on the CPU, so no one threshold fits.
	{"Cache Miss Rate", "Cache Misses", GIVES_PERCENT, "100 * cache_misses / cache_references"},
	{"Page Fault Rate", NULL, GIVES_PER_SECOND, "$faults / $" CPU_SECONDS, "$" CPU_SECONDS, 50000,
	 "Much time goes into mapping fresh pages: reuse memory rather than free it, or use huge "
	 "pages.", SAMPLE("page-faults")},
	{"Context Switch Rate", NULL, GIVES_PER_SECOND, "$switches / $" CPU_SECONDS, "$" CPU_SECONDS, 10000,
	 "Threads run only briefly between waits: hand over work in larger batches.", "-collect threading"},
};
// clang-format on

const size_t formula_count = COUNT_OF(formulas);
const size_t event_metric_count = COUNT_OF(event_metrics);

bool model_is_hybrid(const char *model)
{
	return model && (strcmp(model, "alderlake") == 0 || strcmp(model, "lunarlake") == 0);
}
