#include "collect/analysis.h"

#define ANALYSIS(name) extern const struct analysis_collection name##_collection;
ANALYSES
#undef ANALYSIS

#define ANALYSIS(name) &name##_collection,
const struct analysis_collection *const analysis_collections[COLLECTED_ANALYSES + 1] = {ANALYSES};
