#include "finalize/analysis.h"

#define ANALYSIS(name) extern const struct analysis_finalization name##_finalization;
ANALYSES
#undef ANALYSIS

#define ANALYSIS(name) &name##_finalization,
const struct analysis_finalization *const analysis_finalizations[] = {ANALYSES NULL};
