// One line for each stack: names from the root joined by ';', a space, and their weight.
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "present/export/export.h"

#include <inttypes.h>

static struct error *prepare(struct query *query)
{
	grouping_need_code(&query->grouping);
	query->shape = TREE_WHOLE;
	query->by_name = true;
	return NULL;
}

// The format has no quoting, and Rust's array types have semicolons.
static void append_name(struct buffer *stack, const char *name)
{
	if (stack->size)
		buffer_append(stack, ";", 1);
	size_t start = stack->size;
	buffer_append_safe(stack, name);
	for (size_t at = start; at < stack->size; at++) {
		if (stack->data[at] == ';')
			stack->data[at] = ':';
	}
}

// Time is in microseconds.
static uint64_t whole_units(const struct answer *answer, uint64_t amount)
{
	return answer->view.catalog->lead->unit == UNIT_NANOSECONDS
		       ? (amount + NS_PER_US / 2) / NS_PER_US
		       : amount;
}

static struct error *write_folded(const struct query *query, struct answer *answer, FILE *out)
{
	struct grouping of_context = grouping_part(&query->grouping, false);
	struct grouping of_code = grouping_part(&query->grouping, true);
	scoped(buffer) struct buffer stack = {0};
	scoped_free size_t *size_before = xcalloc(answer->nodes.count, sizeof(*size_before));
	uint64_t written = 0;
	for (struct node_walk walk = WALK_START; answer_walk(answer, &walk) && !ferror(out);) {
		if (walk.is_leaving) {
			stack.size = size_before[walk.node];
			continue;
		}
		size_before[walk.node] = stack.size;
		const struct node *node = &answer->nodes.items[walk.node];
		struct point point = answer_point(answer, walk.node);
		append_name(&stack,
			    grouping_label(node->parent == NO_INDEX ? &of_context : &of_code,
					   &answer->view, &point));
		// Rounding the running sum makes the lines add up to the whole.
		uint64_t own = lead_weight(&node->costs.self);
		uint64_t units = whole_units(answer, written + own) - whole_units(answer, written);
		written += own;
		if (units)
			fprintf(out, "%s %" PRIu64 "\n", buffer_text(&stack), units);
	}
	return NULL;
}

const struct exporter folded_exporter = {"folded", "One line for each stack, for flame graphs",
					 prepare, write_folded};
