// Joins what is known of a file's functions to the study of machine code, which reads no file.
#pragma once

#include "binary/isa/flow_graph.h"
#include "binary/symbols/binary.h"

// Its `isa` is NULL if the file's code cannot be decoded.
struct code_image code_image_of(const struct binary *binary);
void routine_flow_graph(const struct code_image *image, const struct routine *routine,
			struct flow_graph *flow);
