// The files of a result that hold what was collected.
#pragma once

#define RESULT_TRACE "trace.kelvin"
#define RESULT_SEGMENT_PREFIX RESULT_TRACE "." // and a number; see store/trace/segments.h
