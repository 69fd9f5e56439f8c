#include "query/dimension.h"

static uint64_t function_owner(const struct profile *profile, const struct point *point)
{
	return (uintptr_t)site_function(profile, point->site);
}

static uint64_t module_owner(const struct profile *profile, const struct point *point)
{
	if (site_is_placeholder(profile, point->site))
		return function_owner(profile, point);
	return (uintptr_t)site_module(profile, point->site);
}

// Code without a source file, line or address is not one heap, but keeps its module or function.
static uint64_t file_owner(const struct profile *profile, const struct point *point)
{
	uint32_t file = point->site.source_file;
	return file ? (uintptr_t)profile->source_files.items[file].path
		    : module_owner(profile, point);
}

static uint64_t line_owner(const struct profile *profile, const struct point *point)
{
	return point->site.line ? file_owner(profile, point) : function_owner(profile, point);
}

// JIT code reuses addresses, so the function that holds the machine code is part of one.
static uint64_t code_owner(const struct profile *profile, const struct point *point)
{
	return (uintptr_t)site_function(profile, site_outermost(profile, point->site));
}

// Ranks on different hosts may have equal ids.
static uint64_t rank_owner(const struct profile *profile, const struct point *point)
{
	return rank_of_thread(profile, point->origin.thread);
}

static uint64_t tid_owner(const struct profile *profile, const struct point *point)
{
	uint32_t thread = point->origin.thread;
	return map_pair(rank_of_thread(profile, thread), profile->threads.items[thread].tid);
}

static uint64_t pid_owner(const struct profile *profile, const struct point *point)
{
	const struct process *process =
		&profile->processes.items[profile->threads.items[point->origin.thread].process];
	return map_pair(process->rank, process->pid);
}

static uint64_t frame_owner(const struct profile *profile, const struct point *point)
{
	(void)profile;
	return point->origin.frame;
}

#define A(name) ATTRIBUTE_BIT(ATTRIBUTE_##name)
#define CODE_DETAILS (A(FUNCTION) | A(MODULE) | A(SOURCE_FILE) | A(SOURCE_LINE) | A(VECTORIZATION))
#define KEY(id, ...) [DIMENSION_##id] = {DIMENSION_##id, __VA_ARGS__}
#define OF_THREAD (1U << COLUMN_THREAD)

// clang-format off
const struct dimension dimensions[DIMENSIONS] = {
	KEY(FUNCTION, "function", ATTRIBUTE_FUNCTION, .owner = function_owner,
		.details = A(MODULE) | A(FULL_NAME) | A(DECLARING_FILE) | A(START_ADDRESS) |
			   A(VECTORIZATION) | A(CALL_COUNT) | A(NOT_COUNTED)),
	KEY(MODULE, "module", ATTRIBUTE_MODULE, .owner = module_owner,
		.details = A(MODULE_PATH), .aliases = A(MODULE_PATH)),
	KEY(SOURCE_FILE, "source-file", ATTRIBUTE_SOURCE_FILE, .owner = file_owner,
		.details = A(MODULE) | A(SOURCE_PATH), .aliases = A(SOURCE_PATH)),
	KEY(SOURCE_LINE, "source-line", ATTRIBUTE_SOURCE_LINE, .owner = line_owner,
		.details = A(FUNCTION) | A(MODULE) | A(SOURCE_FILE)),
	KEY(ADDRESS, "address", ATTRIBUTE_ADDRESS, .owner = code_owner,
		.details = CODE_DETAILS),
	KEY(BLOCK, "basic-block", ATTRIBUTE_BLOCK, .owner = code_owner,
		.details = CODE_DETAILS),
	KEY(PROCESS, "process", ATTRIBUTE_PROCESS, OF_THREAD, pid_owner,
		.details = A(PID) | A(RANK)),
	KEY(PID, "process-id", ATTRIBUTE_PID, OF_THREAD, rank_owner,
		.details = A(PROCESS) | A(RANK)),
	KEY(THREAD, "thread", ATTRIBUTE_THREAD, OF_THREAD, tid_owner,
		.details = A(TID) | A(PROCESS) | A(PID) | A(RANK)),
	KEY(TID, "thread-id", ATTRIBUTE_TID, OF_THREAD, rank_owner,
		.details = A(THREAD) | A(PROCESS) | A(PID) | A(RANK)),
	KEY(CPU, "cpuid", ATTRIBUTE_CPU, 1U << COLUMN_CPU),
	KEY(MARK, "mark", ATTRIBUTE_MARK, 1U << COLUMN_TIME),
	KEY(TASK, "task", ATTRIBUTE_TASK, 1U << COLUMN_TASK, .details = A(TASK_DOMAIN)),
	KEY(FRAME, "frame", ATTRIBUTE_FRAME, 1U << COLUMN_FRAME, frame_owner,
		.details = A(FRAME_DOMAIN)),
	KEY(FRAME_DOMAIN, "frame-domain", ATTRIBUTE_FRAME_DOMAIN, 1U << COLUMN_FRAME),
	KEY(REGION, "region", ATTRIBUTE_REGION, 1U << COLUMN_REGION),
	KEY(RANK, "rank", ATTRIBUTE_RANK, OF_THREAD, .details = A(HOST)),
	KEY(HOST, "host", ATTRIBUTE_HOST, OF_THREAD),
	KEY(KIND, "kind", ATTRIBUTE_KIND, 1U << COLUMN_KIND),
};
// clang-format on

struct dimension dimension_of_label(const struct label *label, enum dimension_id id)
{
	struct dimension dimension = {id, label->key, ATTRIBUTE_LABEL, LABEL_COLUMNS,
				      .label = label};
	if (label->type_header && *label->type_header)
		dimension.details = dimension.aliases = A(LABEL_TYPE);
	return dimension;
}

const char *dimension_label(const struct dimension *dimension, struct view *view,
			    const struct point *point)
{
	const char *label = attribute_text(dimension->attribute, dimension->label, view, point);
	if (*label)
		return label;
	if (!dimension_is_code(dimension))
		return "[Unknown]";
	if (site_is_placeholder(view->profile, point->site) && *site_name(view, point->site))
		return site_name(view, point->site);
	bool of_module = !(dimension->details & A(FUNCTION));
	return view_printf(view, "[Unknown in %s]",
			   of_module ? site_module(view->profile, point->site)->name
				     : site_function(view->profile, point->site)->name);
}

void grouping_add(struct grouping *grouping, const struct dimension *dimension)
{
	if (!grouping_has(grouping, dimension->id))
		grouping->by[grouping->count++] = dimension;
}

void grouping_need_code(struct grouping *grouping)
{
	if (!grouping_part(grouping, true).count)
		grouping_add(grouping, &dimensions[DIMENSION_FUNCTION]);
}

bool grouping_has(const struct grouping *grouping, enum dimension_id id)
{
	for (size_t i = 0; i < grouping->count; i++) {
		if (grouping->by[i]->id == id)
			return true;
	}
	return false;
}

struct grouping grouping_part(const struct grouping *grouping, bool of_code)
{
	struct grouping part = {0};
	for (size_t i = 0; i < grouping->count; i++) {
		if (dimension_is_code(grouping->by[i]) == of_code)
			part.by[part.count++] = grouping->by[i];
	}
	return part;
}

const char *grouping_label(const struct grouping *grouping, struct view *view,
			   const struct point *point)
{
	const char *joined = "";
	for (size_t i = 0; i < grouping->count; i++) {
		const char *label = dimension_label(grouping->by[i], view, point);
		joined = i ? view_printf(view, "%s / %s", joined, label) : label;
	}
	return joined;
}

uint32_t grouping_number(const struct grouping *grouping, bool by_name, struct view *view,
			 const struct point *point, struct intern_pool *numbers)
{
	if (by_name) {
		const char *label = grouping_label(grouping, view, point);
		return intern_bytes(numbers, label, strlen(label));
	}
	struct {
		uint64_t value, owner;
	} key[MOST_DIMENSIONS];
	for (size_t i = 0; i < grouping->count; i++) {
		const struct dimension *dimension = grouping->by[i];
		struct value value =
			attribute_value(dimension->attribute, dimension->label, view, point);
		// Names are interned, so their pointers stand for them.
		key[i].value = value.type == VALUE_IS_TEXT ? (uintptr_t)value.text : value.whole;
		if (dimension->label)
			key[i].owner = (uintptr_t)attribute_value(ATTRIBUTE_LABEL_TYPE,
								  dimension->label, view, point)
					       .text;
		else if (dimension->owner)
			key[i].owner = dimension->owner(view->profile, point);
		else
			key[i].owner = value.type;
	}
	return intern_bytes(numbers, key, grouping->count * sizeof(*key));
}
