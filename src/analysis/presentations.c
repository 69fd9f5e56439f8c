#include "present/report/analysis.h"

#define ANALYSIS(name) extern const struct analysis_presentation name##_presentation;
ANALYSES
#undef ANALYSIS

#define ANALYSIS(name) &name##_presentation,
const struct analysis_presentation *const analysis_presentations[] = {ANALYSES NULL};
#undef ANALYSIS

#define ANALYSIS(name) &name##_presentation.declarations,
const struct declarations *const known_declarations[] = {ANALYSES NULL};
