#include "collect/analysis.h"

const struct analysis_collection events_collection = {0};
