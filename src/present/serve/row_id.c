#include "present/serve/row_id.h"

#include <inttypes.h>
#include <xxhash.h>

#define ID_MASK ((UINT64_C(1) << 48) - 1)

row_id row_id_under(row_id parent, row_id child)
{
	return (hash_u64(hash_u64(parent) + child) & ID_MASK) ?: 1;
}

static row_id add_text(row_id id, const char *text)
{
	return row_id_under(id, XXH3_64bits(text, strlen(text)));
}

// The owners of code are pointers, which differ at each loading, so names stand in for them.
static row_id add_code_owner(row_id id, const struct dimension *dimension,
			     const struct profile *profile, struct site site)
{
	const struct function *function = site_function(profile, site);
	const char *file = profile->source_files.items[site.source_file].path;
	if (dimension == &dimensions[DIMENSION_SOURCE_FILE] ||
	    dimension == &dimensions[DIMENSION_SOURCE_LINE])
		return add_text(id, file);
	id = add_text(id, site_module(profile, site)->path);
	if (dimension != &dimensions[DIMENSION_FUNCTION])
		return id;
	return row_id_under(add_text(id, function->full_name), function->start ?: function->line);
}

static row_id id_of_part(const struct grouping *part, struct view *view, const struct point *point)
{
	row_id id = 1;
	for (size_t i = 0; i < part->count; i++) {
		const struct dimension *dimension = part->by[i];
		id = add_text(id, dimension_label(dimension, view, point));
		if (dimension_is_code(dimension))
			id = add_code_owner(id, dimension, view->profile, point->site);
		else if (dimension->label)
			id = add_text(id, attribute_text(ATTRIBUTE_LABEL_TYPE, dimension->label,
							 view, point));
		else if (dimension->owner)
			id = row_id_under(id, dimension->owner(view->profile, point));
	}
	return id;
}

row_id row_id_of(const struct grouping *grouping, struct view *view, const struct point *point)
{
	struct grouping of_context = grouping_part(grouping, false);
	struct grouping of_code = grouping_part(grouping, true);
	return row_id_under(id_of_part(&of_context, view, point),
			    id_of_part(&of_code, view, point));
}

json_t *encode_row_id(row_id id)
{
	return json_sprintf("%" PRIx64, id);
}

row_id row_id_parse(const char *text)
{
	return text ? strtoull(text, NULL, 16) : 0;
}

void node_ids_init(struct node_ids *ids, struct answer *answer, const struct grouping *grouping)
{
	*ids = (struct node_ids){answer,
				 grouping_part(grouping, true),
				 grouping_part(grouping, false),
				 xcalloc(answer->places.count, sizeof(row_id)),
				 xcalloc(answer->contexts.count, sizeof(row_id)),
				 xcalloc(answer->places.count, 1)};
}

void node_ids_deinit(struct node_ids *ids)
{
	free(ids->of_place);
	free(ids->of_origin);
	free(ids->verdict_of_place);
}

static row_id remembered(struct node_ids *ids, row_id *known, const struct grouping *part,
			 uint32_t node)
{
	if (!*known) {
		struct point point = answer_point(ids->answer, node);
		*known = id_of_part(part, &ids->answer->view, &point);
	}
	return *known;
}

row_id node_id(struct node_ids *ids, uint32_t node)
{
	const struct node *known = &ids->answer->nodes.items[node];
	row_id context = remembered(ids, &ids->of_origin[known->context], &ids->of_context, node);
	if (known->place == NO_INDEX)
		return context;
	return row_id_under(context,
			    remembered(ids, &ids->of_place[known->place], &ids->of_code, node));
}

const char *node_label(const struct node_ids *ids, uint32_t node)
{
	struct point point = answer_point(ids->answer, node);
	bool is_root = ids->answer->nodes.items[node].place == NO_INDEX;
	if (is_root && !ids->of_context.count)
		return "Total";
	return grouping_label(is_root ? &ids->of_context : &ids->of_code, &ids->answer->view,
			      &point);
}

bool node_matches(struct node_ids *ids, uint32_t node, const char *search)
{
	enum { UNTRIED, DIFFERS, MATCHES };
	uint32_t place = ids->answer->nodes.items[node].place;
	if (!search || place == NO_INDEX)
		return false;
	uint8_t *verdict = &ids->verdict_of_place[place];
	if (*verdict == UNTRIED)
		*verdict = strcasestr(node_label(ids, node), search) ? MATCHES : DIFFERS;
	return *verdict == MATCHES;
}
