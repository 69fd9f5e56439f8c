// Intel's codes are from the PEBS field of the event files in github.com/intel/perfmon.
#include "analysis/events/pmu/precision.h"

#include "base/text.h"

#include <linux/perf_event.h>

enum {
	CODE_BITS = 0xff,
	CODE_AND_MASK_BITS = 0xffff,
	CYCLES = 0x3c,
	FRONTEND_RETIRED = 0xc6,
	MEM_TRANS_RETIRED = 0xcd,
	INSTRUCTIONS_PREC_DIST = 0x01c0,
	ALL_BRANCHES_PEBS = 0x04c4,
	ALL_MISPREDICTS_PEBS = 0x04c5,
};

static bool is_raw(const struct event_encoding *encoding)
{
	return encoding->type != PERF_TYPE_HARDWARE && encoding->type != PERF_TYPE_HW_CACHE;
}

// These exist only to be sampled so.
static bool needs_precision(const struct pmu_machine *machine,
			    const struct event_encoding *encoding)
{
	uint64_t code = encoding->config & CODE_BITS, full = encoding->config & CODE_AND_MASK_BITS;
	if (machine->vendor != VENDOR_INTEL || !is_raw(encoding))
		return false;
	if ((code == MEM_TRANS_RETIRED || code == FRONTEND_RETIRED) && encoding->config1)
		return true;
	return machine->model && machine->model->precise_codes &&
	       (full == INSTRUCTIONS_PREC_DIST || full == ALL_BRANCHES_PEBS ||
		full == ALL_MISPREDICTS_PEBS);
}

// Before Ice Lake the kernel accepts a precise form of any event, though only some give samples.
// Elsewhere it refuses what the CPU lacks.
static bool may_have_precision(const struct cpu_model *model, const struct event_encoding *encoding)
{
	if (!model || !model->precise_codes)
		return true;
	uint8_t code = encoding->config & CODE_BITS;
	if (encoding->type == PERF_TYPE_HARDWARE)
		return code == PERF_COUNT_HW_CPU_CYCLES || code == PERF_COUNT_HW_INSTRUCTIONS ||
		       code == PERF_COUNT_HW_BRANCH_INSTRUCTIONS ||
		       code == PERF_COUNT_HW_BRANCH_MISSES;
	// Accesses to these are counted as retired loads and stores.
	if (encoding->type == PERF_TYPE_HW_CACHE)
		return (code == PERF_COUNT_HW_CACHE_L1D || code == PERF_COUNT_HW_CACHE_DTLB) &&
		       encoding->config >> 16 == PERF_COUNT_HW_CACHE_RESULT_ACCESS;
	// For plain cycles, the kernel puts an event of retirement in their place.
	return encoding->config == CYCLES || (code && strchr(model->precise_codes, code));
}

struct error *choose_precision(const struct pmu_machine *machine, struct event_spec *request,
			       struct planned_event *event)
{
	if (!event->uses_counter || !event->period)
		return NULL;
	const char *suffix = strrchr(buffer_text(&request->name), '_');
	if (request->has_precision)
		event->precision = request->precision;
	else if ((suffix && names_equal(suffix, PRECISE_SUFFIX)) ||
		 needs_precision(machine, &event->encodings[0]))
		event->precision = ANY_PRECISION;
	if (!event->precision || may_have_precision(machine->model, &event->encodings[0]))
		return NULL;
	if (event->precision != ANY_PRECISION)
		return error_with_hint(error_new("this CPU has no precise form of it"),
				       "leave out its 'p' modifiers");
	event->precision = 0;
	return NULL;
}
