// Draws each thread's samples in time order: one slice for as long as a frame stays on its stack.
#pragma once

#include "present/export/trace_events.h"
#include "query/query.h"

struct error *write_flame_charts(struct trace_events *events, const struct query *query,
				 struct view *view);
