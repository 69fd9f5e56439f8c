// docs/metrics.md names the source of each encoding.
#include "analysis/events/pmu/models.h"

#include "base/macros.h"

#include <stddef.h>

// The layout of an x86 event select register. AMD keeps the event's high bits apart.
#define X86(event, umask) (((event)&0xffULL) | (umask) << 8 | ((event)&0xf00ULL) << 24)
#define CMASK(count) ((count) << 24)
#define EDGE (1 << 18)

#define FRONT_END_SLOTS "Slots that the front end left empty"
#define BACK_END_SLOTS "Slots that the back end could not take"
#define RETIRED_SLOTS "Slots whose operation retired"
#define DATA_WALKS "Page walks for data"
#define CODE_WALKS "Page walks for code"
#define RECOVERY_CYCLES "Cycles spent recovering from bad speculation"

// clang-format off
static const struct model_event haswell[] = {
	{"IDQ_UOPS_NOT_DELIVERED.CORE", X86(0x9c, 0x01), FRONT_END_SLOTS},
	{"UOPS_ISSUED.ANY", X86(0x0e, 0x01), "Operations issued"},
	{"UOPS_RETIRED.RETIRE_SLOTS", X86(0xc2, 0x02), RETIRED_SLOTS},
	{"INT_MISC.RECOVERY_CYCLES", X86(0x0d, 0x03) | CMASK(1), RECOVERY_CYCLES},
	{0},
};
static const struct model_event skylake[] = {
	{"IDQ_UOPS_NOT_DELIVERED.CORE", X86(0x9c, 0x01), FRONT_END_SLOTS},
	{"UOPS_ISSUED.ANY", X86(0x0e, 0x01), "Operations issued"},
	{"UOPS_RETIRED.RETIRE_SLOTS", X86(0xc2, 0x02), RETIRED_SLOTS},
	{"INT_MISC.RECOVERY_CYCLES", X86(0x0d, 0x01), RECOVERY_CYCLES},
	{0},
};
// These tell how much of its core a thread had, and need no privilege, unlike the events that count
// for both threads.
static const struct model_event core_sharing[] = {
	{"CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE", X86(0x3c, 0x02), "Crystal ticks while the core's other thread was halted"},
	{"CPU_CLK_UNHALTED.REF_XCLK", X86(0x3c, 0x01), "Crystal ticks while this thread ran"},
	{0},
};
// The topdown-* events cannot be sampled, so these are their general-purpose counterparts.
static const struct model_event intel_slots[] = {
	{"TOPDOWN.SLOTS_P", X86(0xa4, 0x01), "Pipeline slots that this thread had"},
	{"TOPDOWN.BACKEND_BOUND_SLOTS", X86(0xa4, 0x02), BACK_END_SLOTS},
	{"UOPS_RETIRED.SLOTS", X86(0xc2, 0x02), RETIRED_SLOTS},
	{0},
};
static const struct model_event icelake[] = {
	{"IDQ_UOPS_NOT_DELIVERED.CORE", X86(0x9c, 0x01), FRONT_END_SLOTS},
	{"INT_MISC.UOP_DROPPING", X86(0x0d, 0x10), "Slots whose operation was dropped"},
	{"INT_MISC.CLEARS_COUNT", X86(0x0d, 0x01) | CMASK(1) | EDGE, "Times that the pipeline was cleared"},
	{0},
};
static const struct model_event golden_cove[] = {
	{"IDQ_UOPS_NOT_DELIVERED.CORE", X86(0x9c, 0x01), FRONT_END_SLOTS},
	{"INT_MISC.UOP_DROPPING", X86(0xad, 0x10), "Slots whose operation was dropped"},
	{0},
};
static const struct model_event lion_cove[] = {
	{"IDQ_BUBBLES.CORE", X86(0x9c, 0x01), FRONT_END_SLOTS},
	{0},
};
static const struct model_event haswell_misses[] = {
	{"L1D.REPLACEMENT", X86(0x51, 0x01), "Lines brought into the L1 data cache"},
	{"DTLB_LOAD_MISSES.WALK_COMPLETED", X86(0x08, 0x0e), DATA_WALKS},
	{"ITLB_MISSES.WALK_COMPLETED", X86(0x85, 0x0e), CODE_WALKS},
	{0},
};
static const struct model_event golden_cove_misses[] = {
	{"L1D.REPLACEMENT", X86(0x51, 0x01), "Lines brought into the L1 data cache"},
	{"DTLB_LOAD_MISSES.WALK_COMPLETED", X86(0x12, 0x0e), DATA_WALKS},
	{"ITLB_MISSES.WALK_COMPLETED", X86(0x11, 0x0e), CODE_WALKS},
	{0},
};
// Efficient cores do not count the lines brought into the cache, and the kernel has no miss event
// for it there. Its event for their ITLB counts no walks.
#define HYBRID_MISSES(efficient_l1_mask) {                                                         \
	{"MEM_LOAD_RETIRED.L1_MISS", X86(0xd1, 0x08), "Retired loads that missed the L1 data cache", X86(0xd1, efficient_l1_mask)}, \
	{"DTLB_LOAD_MISSES.WALK_COMPLETED", X86(0x12, 0x0e), DATA_WALKS, X86(0x08, 0x0e)},         \
	{"ITLB_MISSES.WALK_COMPLETED", X86(0x11, 0x0e), CODE_WALKS, X86(0x85, 0x0e)},              \
	{0},                                                                                       \
}
static const struct model_event gracemont_hybrid_misses[] = HYBRID_MISSES(0x08);
static const struct model_event later_hybrid_misses[] = HYBRID_MISSES(0x40);

static const struct model_event zen4[] = {
	{"de_no_dispatch_per_slot.no_ops_from_frontend", X86(0x1a0, 0x01), FRONT_END_SLOTS},
	{"de_no_dispatch_per_slot.backend_stalls", X86(0x1a0, 0x1e), BACK_END_SLOTS},
	{"de_no_dispatch_per_slot.smt_contention", X86(0x1a0, 0x60), "Slots that the core's other thread took"},
	{"de_src_op_disp.all", X86(0xaa, 0x07), "Operations dispatched"},
	{"ex_ret_ops", X86(0xc1, 0x00), "Operations retired"},
	{0},
};
static const struct model_event zen3_misses[] = {
	{"ls_any_fills_from_sys.all", X86(0x44, 0xff), "Lines brought into the L1 data cache"},
	{"ls_dmnd_fills_from_sys.dram_io_all", X86(0x43, 0x48), "Lines that loads and stores had to fetch from memory"},
	{"ls_l1_d_tlb_miss.all_l2_miss", X86(0x45, 0xf0), DATA_WALKS},
	{"bp_l1_tlb_miss_l2_tlb_miss.all", X86(0x85, 0x0f), CODE_WALKS},
	{"l2_cache_req_stat.ic_dc_miss_in_l2", X86(0x64, 0x09), "Requests that missed the L2 cache"},
	{0},
};

// Arm's other events are found in sysfs, which lists only those that the core really counts.
static const struct model_event neoverse_slots[] = {
	{"STALL_SLOT", 0x3f, "Slots in which nothing was issued"},
	{"STALL_SLOT_FRONTEND", 0x3e, FRONT_END_SLOTS},
	{"STALL_SLOT_BACKEND", 0x3d, BACK_END_SLOTS},
	{"OP_SPEC", 0x3b, "Operations executed, right or wrong"},
	{"OP_RETIRED", 0x3a, "Operations retired"},
	{0},
};
static const struct model_event neoverse_mispredicts[] = {
	{"BR_MIS_PRED", 0x10, "Branches that were mispredicted, retired or not"},
	{0},
};
static const struct model_event neoverse_flushes[] = {
	{"STALL_FRONTEND_FLUSH", 0x8162, RECOVERY_CYCLES},
	{0},
};

#define MODELS(...) ((const uint16_t[]){__VA_ARGS__, 0})
#define HASWELL MODELS(0x3c, 0x3f, 0x45, 0x46, 0x3d, 0x47, 0x4f, 0x56)
#define SKYLAKE MODELS(0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5, 0xa6)
#define HASWELL_PRECISE "\xc0\xc2\xc4\xc5\xc8\xc9\xcd\xd0\xd1\xd2\xd3"
#define SKYLAKE_PRECISE "\xc0\xc4\xc5\xc6\xc8\xc9\xcd\xd0\xd1\xd2\xd3\xd4"
#define INTEL .vendor = VENDOR_INTEL, .family = 6
#define ARM(part) .vendor = VENDOR_ARM, .models = MODELS(part)

// The first row that fits counts.
static const struct known_cpu {
	struct cpu_model model;
	enum cpu_vendor vendor;
	unsigned family;
	const uint16_t *models; // up to a 0; NULL for all
	uint16_t model_groups;	// a bit for each sixteen models; 0 for all
	unsigned before_revision;
	bool needs_smt;
} known_cpus[] = {
	{{"haswell-smt", {haswell, core_sharing}, haswell_misses, HASWELL_PRECISE}, INTEL, HASWELL, .needs_smt = true},
	{{"haswell", {haswell}, haswell_misses, HASWELL_PRECISE}, INTEL, HASWELL},
	{{"skylake-smt", {skylake, core_sharing}, haswell_misses, SKYLAKE_PRECISE}, INTEL, SKYLAKE, .needs_smt = true},
	{{"skylake", {skylake}, haswell_misses, SKYLAKE_PRECISE}, INTEL, SKYLAKE},
	{{"icelake", {intel_slots, icelake}, haswell_misses}, INTEL, MODELS(0x7d, 0x7e, 0x6a, 0x6c, 0x8c, 0x8d, 0xa7)},
	{{"sapphirerapids", {intel_slots, golden_cove}, golden_cove_misses}, INTEL, MODELS(0x8f, 0xcf, 0xad, 0xae)},
	{{"alderlake", {intel_slots, golden_cove}, gracemont_hybrid_misses}, INTEL, MODELS(0x97, 0x9a, 0xb7, 0xba, 0xbf)},
	{{"alderlake", {intel_slots, golden_cove}, later_hybrid_misses}, INTEL, MODELS(0xaa, 0xac, 0xb5)},
	{{"lunarlake", {intel_slots, lion_cove}, later_hybrid_misses}, INTEL, MODELS(0xbd, 0xc5, 0xc6, 0xcc)},
	{{"zen3", {NULL}, zen3_misses}, VENDOR_AMD, 0x19, .model_groups = 1 << 0 | 1 << 2 | 1 << 4 | 1 << 5},
	{{"zen4", {zen4}, zen3_misses}, VENDOR_AMD, 0x19},
	{{"zen5", {zen4}, zen3_misses}, VENDOR_AMD, 0x1a},
	{{"neoverse-n2-r0p2", {neoverse_slots, neoverse_mispredicts}}, ARM(0xd49), .before_revision = 0x03},
	{{"neoverse-n2", {neoverse_slots, neoverse_mispredicts}}, ARM(0xd49)},
	{{"neoverse-n3", {neoverse_slots, neoverse_flushes}}, ARM(0xd8e)},
	{{"neoverse-v1", {neoverse_slots, neoverse_mispredicts}}, ARM(0xd40)},
	{{"neoverse-v2", {neoverse_slots, neoverse_mispredicts}}, ARM(0xd4f)},
	{{"neoverse-v3", {neoverse_slots, neoverse_flushes}}, ARM(0xd84)},
};
// clang-format on

static bool fits(const struct known_cpu *known, const struct cpu_identity *cpu)
{
	if (known->vendor != cpu->vendor || known->family != cpu->family ||
	    (known->needs_smt && !cpu->has_smt) ||
	    (known->before_revision && cpu->revision >= known->before_revision))
		return false;
	if (known->model_groups)
		return cpu->model <= UINT8_MAX && known->model_groups >> (cpu->model / 16) & 1;
	for (const uint16_t *model = known->models; model && *model; model++) {
		if (*model == cpu->model)
			return true;
	}
	return !known->models;
}

const struct cpu_model *cpu_model_of(const struct cpu_identity *cpu)
{
	for (size_t i = 0; i < COUNT_OF(known_cpus); i++) {
		if (fits(&known_cpus[i], cpu))
			return &known_cpus[i].model;
	}
	return NULL;
}

const struct model_event *cpu_model_event(const struct cpu_model *model, unsigned index)
{
	for (size_t list = 0; model && list <= MODEL_EVENT_LISTS; list++) {
		const struct model_event *event =
			list < MODEL_EVENT_LISTS ? model->top_down[list] : model->misses;
		for (; event && event->name; event++) {
			if (index-- == 0)
				return event;
		}
	}
	return NULL;
}
