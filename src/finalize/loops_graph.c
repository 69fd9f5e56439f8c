#include "finalize/loops_graph.h"

#include "binary/elf/eh_frame.h"

struct code_image code_image_of(const struct binary *binary)
{
	return (struct code_image){
		.isa = isa_of_elf_machine(binary_machine(binary)),
		.binary = binary,
		.bytes_at = binary_bytes_at,
		.pointer_at = binary_pointer_at,
		.callee_name = binary_callee_name,
		.function_bounds = binary_function_bounds,
	};
}

void routine_flow_graph(const struct code_image *image, const struct routine *routine,
			struct flow_graph *flow)
{
	scoped_vec landing_pad_list pads = {0};
	vec_for_each(range, &routine->ranges) {
		uint64_t table = binary_exception_table(image->binary, range->start);
		if (table)
			eh_frame_read_landing_pads(binary_bytes_at(image->binary, table),
						   range->start, &pads);
	}
	struct function_code code = {routine->entry, routine->ranges.items, routine->ranges.count,
				     pads.items, pads.count};
	flow_graph_init(flow, image, &code);
}
