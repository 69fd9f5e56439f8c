// Functions that share one copy of their code are named together: "sum | total [folded]".
#pragma once

#define FOLDED_SEPARATOR " | "
#define FOLDED_MARK " [folded]"
