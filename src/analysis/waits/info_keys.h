// The facts about waits, beside those of base/info_keys.h.
#pragma once

#define INFO_RECORDS_WAITS "records_waits" // present if waits were recorded
#define INFO_WAIT_LIMITS "wait_limits"	   // sentences: what was not visible of them, and the cure

// Added by finalize.
#define INFO_ESTIMATED_QUEUE_NS "estimated_queue_ns" // of the time between waking and running
#define INFO_UNMEASURED_WAKINGS "unmeasured_wakings" // waits that no reading of that time covers
