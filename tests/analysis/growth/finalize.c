#include "finalize/analysis.h"
#include "growth.h"

const struct stream gained_stream = {
	.name = "gained",
	.sum = "Gained Bytes",
	.brief = "Gained Bytes",
	.count = "Gain Count",
	.unit = UNIT_BYTES,
	.flags = STREAM_IS_PURPOSE,
};

const struct stream released_stream = {
	.name = "released",
	.beside = "gained",
	.sum = "Released Bytes",
	.brief = "Released Bytes",
	.unit = UNIT_BYTES,
	.flags = STREAM_IS_MAJOR,
};

const struct label area_label = {.key = "area", .header = "Memory Area", .none = "[No area]"};

static void take(void *state, struct intake *intake, const struct trace_record *record)
{
	static const char *const names[MEMORY_AREAS] = {"anonymous", "files"};
	(void)state;
	if (record->kind != growth_layout.kind)
		return;
	const struct growth_record *growth = record->own;
	uint32_t gained = intake_stream(intake, &gained_stream),
		 released = intake_stream(intake, &released_stream);
	struct label_value area = {.name = names[growth->area]};
	intake_add_sample(intake, (struct sample){
					  .time_ns = intake_time(intake, growth->time_ns),
					  .weight = growth->gained_bytes ?: growth->released_bytes,
					  .stack = intake_stack(intake, growth->stack),
					  .thread = intake_thread(intake, growth->thread),
					  .cpu = NO_INDEX,
					  .labels = {intake_add_value(intake, &area_label,
								      growth->area, area)},
					  .stream = growth->gained_bytes ? gained : released,
				  });
}

const struct analysis_finalization growth_finalization = {
	.layouts = (const struct trace_layout *const[]){&growth_layout, NULL},
	.take = take,
};
