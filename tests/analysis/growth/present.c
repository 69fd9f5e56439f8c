#include "growth.h"
#include "present/report/analysis.h"

// Reports need none of this. It gives help the key, and a result without it the cure.
const struct analysis_presentation growth_presentation = {
	.declarations = {(const struct stream *const[]){&gained_stream, &released_stream, NULL},
			 (const struct label *const[]){&area_label, NULL},
			 .cure = "'-collect growth'"},
};
