// Names for rows that outlast a change of filters and the growth of a running collection, so that
// an address can say which rows are open.
#pragma once

#include "present/serve/encode.h"
#include "query/query.h"

// Short, since many stand in one address. Never 0.
typedef uint64_t row_id;

row_id row_id_of(const struct grouping *grouping, struct view *view, const struct point *point);
row_id row_id_under(row_id parent, row_id child);

json_t *encode_row_id(row_id id);
// 0 for NULL, or for what is no id.
row_id row_id_parse(const char *text);

// The ids of an answer's nodes under a grouping, which is that of the answer or a coarser one.
struct node_ids {
	struct answer *answer;
	struct grouping of_code, of_context;
	row_id *of_place, *of_origin;
	uint8_t *verdict_of_place; // of node_matches
};

void node_ids_init(struct node_ids *ids, struct answer *answer, const struct grouping *grouping);
void node_ids_deinit(struct node_ids *ids);
// As row_id_of gives for its point. A root's stands for its context alone.
row_id node_id(struct node_ids *ids, uint32_t node);
// Of its code; for a root, of its context, or "Total".
const char *node_label(const struct node_ids *ids, uint32_t node);

// Whether its label contains the text, in any case. Always give the same text, or NULL for none.
bool node_matches(struct node_ids *ids, uint32_t node, const char *search);
