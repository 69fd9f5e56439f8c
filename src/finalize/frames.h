// The three sources of the meaning of a frame. Each fills in the frames of an origin's sites.
#pragma once

#include "finalize/builder.h"
#include "finalize/study.h"

// From the file.
void frames_from_study(struct code_builder *builder, uint32_t module,
		       const struct file_study *file);

// From a module of an earlier profile of the same trace, for a file that has gone.
void frames_from_earlier(struct code_builder *builder, uint32_t module,
			 const struct code_origin *origin, const struct profile *earlier,
			 uint32_t earlier_module);

// From the trace's symbols, for all origins that are not files, with their modules. Where code was
// replaced at an address, this splits the frame and rewrites stacks and samples.
struct error *frames_from_trace(struct code_builder *builder, const struct recording *recording);
