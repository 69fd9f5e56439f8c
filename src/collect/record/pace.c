#include "collect/record/pace.h"

#include "base/macros.h"
#include "collect/record/sample_queue.h"

#define BRISK_TICK_NS (10 * NS_PER_MS)
// The first stack that is deeper than its copy waits this long to be read, which is within the
// reach of a reading.
#define RELAXED_TICK_NS (SETTLING_PERIOD_NS / 3)
#define IDLE_TICK_NS SETTLING_PERIOD_NS
#define IDLE_AFTER_NS NS_PER_SECOND

// A short run has no second chance at a stack or a file.
#define OPENING_NS (500 * NS_PER_MS)
// So the pace is brisk for good where one sample in a hundred of a busy CPU's is deep.
#define HURRY_PER_DEEP_SAMPLE_NS (100 * NS_PER_MS)
#define HURRY_PER_MISSED_FILE_NS (10 * NS_PER_SECOND)
#define LONGEST_HURRY_NS (60 * NS_PER_SECOND)

int64_t pace_next_round_ns(struct pace *pace, struct pace_signs signs, int64_t now_ns)
{
	int64_t hurry_ns =
		MAX(pace->hurry_until_ns - now_ns, 0) +
		(int64_t)(signs.deep_samples - pace->seen.deep_samples) * HURRY_PER_DEEP_SAMPLE_NS +
		(int64_t)(signs.missed_files - pace->seen.missed_files) * HURRY_PER_MISSED_FILE_NS;
	pace->hurry_until_ns = now_ns + MIN(hurry_ns, LONGEST_HURRY_NS);
	pace->seen = signs;
	bool hurries = hurry_ns || now_ns - signs.resumed_ns < OPENING_NS;
	pace->is_idle = !hurries && now_ns - signs.active_ns >= IDLE_AFTER_NS;
	if (pace->is_idle)
		return IDLE_TICK_NS;
	return hurries || signs.reads_live ? BRISK_TICK_NS : RELAXED_TICK_NS;
}
