// Facts about a collection, kept as text in traces and results. Any may be absent.
#pragma once

#define INFO_ANALYSIS "analysis"	   // "hotspots"
#define INFO_COMMAND_LINE "command_line"   // the target's, quoted for a shell
#define INFO_TARGET_STATUS "target_status" // "exit code 3", "signal 11 (Segmentation fault)"
#define INFO_KELVIN_VERSION "kelvin_version"
#define INFO_HOST "host"
#define INFO_SYSTEM "system"
#define INFO_MACHINE "machine" // as `uname -m`
#define INFO_USER "user"
#define INFO_START_UNIX_NS "start_unix_ns"
#define INFO_CPU_NAME "cpu_name"
#define INFO_CPU_HZ "cpu_hz"
#define INFO_CPU_COUNT "cpu_count"
#define INFO_COLLECTOR_TYPE "collector_type"
#define COLLECTOR_TYPE_SIGNAL "signal timer"
#define INFO_COLLECTOR_LIMITS "collector_limits" // a sentence: what it cannot see, and the cure
#define INFO_INTERVAL_NS "interval_ns"
#define INFO_HEAVIEST_SAMPLE_NS "heaviest_sample_ns" // where samples differ in weight
#define INFO_SCALED_NS "scaled_ns" // added to samples or taken off them, to meet the CPU clocks
#define INFO_LOST_SAMPLES "lost_samples"
#define INFO_THINNED_SAMPLES "thinned_samples" // whose weight went to others
#define INFO_LOST_RECORDS "lost_records"       // of mappings, threads and switches
#define INFO_THROTTLES "throttles"	       // times that the kernel suspended sampling
#define INFO_LINK_PAUSED_NS "link_paused_ns"   // for which a remote collection waited for its link
#define INFO_DROPPED_ANNOTATIONS "dropped_annotations" // for want of room in the target's rings
#define INFO_RUNTIME_LIMITS "runtime_limits" // a sentence: where a library could not be loaded
#define INFO_COUNTS_CALLS "counts_calls"     // present if call counts were asked for
#define INFO_CALL_COUNT_LIMITS "call_count_limits" // a sentence: what the counts leave out
#define INFO_USABLE_CPUS "usable_cpus"		   // by the target's affinity and cgroup quota
#define INFO_ESTIMATED_CONCURRENCY "estimated_concurrency" // from what; absent if it is measured
#define INFO_SLOW_FPS "slow_fps" // the frame thresholds that the collection was given
#define INFO_FAST_FPS "fast_fps"
#define INFO_NO_CPU_TIME "no_cpu_time"	   // present if it was not measured, as in most imports
#define INFO_CPU_MODEL "cpu_model"	   // the name of the model whose metric formulas apply
#define INFO_PAUSED_EVENTS "paused_events" // present if counters ran on in a pause
#define INFO_EVENT_LIMITS "event_limits"   // sentences: which events could not be had, and why

// Why a piece of a stripped file has no call count. Unlike the other reasons, it names no function.
#define NOT_COUNTED_PART "it is a part of another function"
#define INFO_RUNS "runs"		     // of the program, if more than one
#define INFO_RING_BUFFER_NS "ring_buffer_ns" // only so much of the end counts
#define INFO_SNAPSHOT_OF "snapshot_of"	     // the result whose collection went on

// Added when a database is loaded: a list of the tables, columns and streams that were skipped.
#define INFO_UNKNOWN_PARTS "unknown_parts"

// Added by finalize.
#define INFO_UNBALANCED_PAUSES                                                                     \
	"unbalanced_pauses"		     // a program's pauses and resumes that changed nothing
#define INFO_UNMATCHED_ENDS "unmatched_ends" // of tasks and frames
#define INFO_UNFINISHED_SPANS "unfinished_spans" // tasks and frames without an end
#define INFO_PARTIAL "partial"			 // why the result is partial; absent if it is whole
#define INFO_NAMES_ONLY "names_only" // present if lines, inlined functions and loops were skipped
#define INFO_DAMAGED_BYTES "damaged_bytes"
#define INFO_UNKNOWN_RECORDS "unknown_records" // of the trace, skipped in whole or in part
#define INFO_DROPPED_NS "dropped_ns"	       // of the collection, before its ring buffer's window
#define INFO_TOTALS_LEAD_NS "totals_lead_ns"   // how long before that its running totals begin
#define INFO_JOB_RANKS "job_ranks"	       // how many the job had, with or without a part
