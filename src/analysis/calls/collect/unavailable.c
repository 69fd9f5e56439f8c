// The agent counts no calls: that needs the disassembler and the symbol readers.
#include "collect/analysis.h"

const struct analysis_collection calls_collection = {0};
