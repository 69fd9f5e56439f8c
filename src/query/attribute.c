#include "query/attribute.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "query/names.h"

static struct value function_of(struct view *view, const struct point *point)
{
	return text_value(site_name(view, point->site));
}

static struct value full_name_of(struct view *view, const struct point *point)
{
	if (site_loop(view->profile, point->site))
		return function_of(view, point);
	return text_value(site_function(view->profile, point->site)->full_name);
}

// A placeholder stands for itself, so that time not sampled is shown as such among modules too.
static struct value module_of(struct view *view, const struct point *point)
{
	if (site_is_placeholder(view->profile, point->site))
		return function_of(view, point);
	return text_value(site_module(view->profile, point->site)->name);
}

static struct value module_path_of(struct view *view, const struct point *point)
{
	return text_value(site_module(view->profile, point->site)->path);
}

static const char *source_path(const struct view *view, uint32_t source_file)
{
	return view->profile->source_files.items[source_file].path;
}

static struct value source_path_of(struct view *view, const struct point *point)
{
	return text_value(source_path(view, point->site.source_file));
}

static struct value source_file_of(struct view *view, const struct point *point)
{
	return text_value(path_basename(source_path(view, point->site.source_file)));
}

static struct value declaring_file_of(struct view *view, const struct point *point)
{
	const struct scope *loop = site_loop(view->profile, point->site);
	uint32_t file =
		loop ? loop->source_file : site_function(view->profile, point->site)->source_file;
	return text_value(path_basename(source_path(view, file)));
}

static struct value source_line_of(struct view *view, const struct point *point)
{
	(void)view;
	return point->site.line ? count_value(point->site.line) : (struct value){0};
}

static struct value start_address_of(struct view *view, const struct point *point)
{
	const struct scope *loop = site_loop(view->profile, point->site);
	return address_value(loop ? loop->start : site_function(view->profile, point->site)->start);
}

static struct value vectorization_of(struct view *view, const struct point *point)
{
	const struct scope *loop = site_loop(view->profile, point->site);
	return text_value(loop ? loop->vectorization : NULL);
}

static const struct frame *frame_at(const struct view *view, const struct point *point)
{
	static const struct frame nowhere;
	uint32_t frame = point->site.frame;
	return frame == NO_INDEX ? &nowhere : &view->profile->frames.items[frame];
}

// A loop's address is that of its header, which gives each copy of it one row.
static struct value address_of(struct view *view, const struct point *point)
{
	const struct scope *loop = site_loop(view->profile, point->site);
	return address_value(loop ? loop->start : frame_at(view, point)->address);
}

static struct value block_of(struct view *view, const struct point *point)
{
	return address_value(frame_at(view, point)->block);
}

static const struct thread *thread_at(const struct view *view, const struct point *point)
{
	return &view->profile->threads.items[point->origin.thread];
}

static const struct process *process_at(const struct view *view, const struct point *point)
{
	return &view->profile->processes.items[thread_at(view, point)->process];
}

static struct value thread_of(struct view *view, const struct point *point)
{
	return text_value(thread_at(view, point)->name);
}

static struct value tid_of(struct view *view, const struct point *point)
{
	return count_value(thread_at(view, point)->tid);
}

static struct value process_of(struct view *view, const struct point *point)
{
	return text_value(process_at(view, point)->name);
}

static struct value pid_of(struct view *view, const struct point *point)
{
	return count_value(process_at(view, point)->pid);
}

static struct value rank_of(struct view *view, const struct point *point)
{
	uint32_t rank = process_at(view, point)->rank;
	return rank ? count_value(view->profile->ranks.items[rank - 1].number) : (struct value){0};
}

static struct value host_of(struct view *view, const struct point *point)
{
	uint32_t rank = process_at(view, point)->rank;
	return text_value(rank ? view->profile->ranks.items[rank - 1].host
			       : profile_info(view->profile, INFO_HOST));
}

static struct value cpu_of(struct view *view, const struct point *point)
{
	(void)view;
	return point->origin.cpu == NO_INDEX ? (struct value){0} : count_value(point->origin.cpu);
}

static struct value mark_of(struct view *view, const struct point *point)
{
	uint32_t mark = point->origin.mark;
	return text_value(mark == NO_INDEX ? "[Outside any mark]"
					   : view->profile->intervals.items[mark].label);
}

static struct value task_of(struct view *view, const struct point *point)
{
	return text_value(task_name(view->profile, point->origin.task));
}

static struct value task_domain_of(struct view *view, const struct point *point)
{
	return text_value(view->profile->span_names.items[point->origin.task].domain);
}

#define OUTSIDE_ANY_FRAME "[Outside any frame]"

static struct value frame_of(struct view *view, const struct point *point)
{
	uint32_t frame = point->origin.frame;
	return frame ? count_value(view->profile->spans.items[frame - 1].value)
		     : text_value(OUTSIDE_ANY_FRAME);
}

static struct value frame_domain_of(struct view *view, const struct point *point)
{
	const struct profile *profile = view->profile;
	uint32_t frame = point->origin.frame;
	return text_value(
		frame ? profile->span_names.items[profile->spans.items[frame - 1].name].domain
		      : OUTSIDE_ANY_FRAME);
}

static struct value region_of(struct view *view, const struct point *point)
{
	return text_value(region_name(view, point->origin.region));
}

static struct value call_count_of(struct view *view, const struct point *point)
{
	const struct calls *calls = calls_at(view, point);
	return calls && !calls->why_not ? count_value(calls->count) : (struct value){0};
}

static struct value not_counted_of(struct view *view, const struct point *point)
{
	const struct calls *calls = calls_at(view, point);
	return text_value(calls ? calls->why_not : NULL);
}

static struct value kind_of(struct view *view, const struct point *point)
{
	(void)view;
	return count_value(point->origin.kind);
}

static const struct {
	const char *header;
	struct value (*of)(struct view *view, const struct point *point);
	bool is_brief;
} attributes[ATTRIBUTES] = {
	[ATTRIBUTE_FUNCTION] = {"Function", function_of, .is_brief = true},
	[ATTRIBUTE_MODULE] = {"Module", module_of, .is_brief = true},
	[ATTRIBUTE_FULL_NAME] = {"Function (Full)", full_name_of},
	[ATTRIBUTE_SOURCE_FILE] = {"Source File", source_file_of},
	[ATTRIBUTE_DECLARING_FILE] = {"Source File", declaring_file_of},
	[ATTRIBUTE_SOURCE_LINE] = {"Source Line", source_line_of, .is_brief = true},
	[ATTRIBUTE_START_ADDRESS] = {"Start Address", start_address_of},
	[ATTRIBUTE_VECTORIZATION] = {"Vectorization", vectorization_of, .is_brief = true},
	[ATTRIBUTE_ADDRESS] = {"Code Location", address_of},
	[ATTRIBUTE_BLOCK] = {"Basic Block", block_of},
	[ATTRIBUTE_SOURCE_PATH] = {"Source Path", source_path_of},
	[ATTRIBUTE_MODULE_PATH] = {"Module Path", module_path_of},
	[ATTRIBUTE_THREAD] = {"Thread", thread_of},
	[ATTRIBUTE_TID] = {"TID", tid_of, .is_brief = true},
	[ATTRIBUTE_PROCESS] = {"Process", process_of, .is_brief = true},
	[ATTRIBUTE_PID] = {"PID", pid_of, .is_brief = true},
	[ATTRIBUTE_RANK] = {"Rank", rank_of, .is_brief = true},
	[ATTRIBUTE_HOST] = {"Host", host_of, .is_brief = true},
	[ATTRIBUTE_CPU] = {"Logical Core", cpu_of},
	[ATTRIBUTE_MARK] = {"Mark", mark_of},
	[ATTRIBUTE_TASK] = {"Task Type", task_of},
	[ATTRIBUTE_TASK_DOMAIN] = {"Task Domain", task_domain_of, .is_brief = true},
	[ATTRIBUTE_FRAME] = {"Frame", frame_of},
	[ATTRIBUTE_FRAME_DOMAIN] = {"Frame Domain", frame_domain_of, .is_brief = true},
	[ATTRIBUTE_REGION] = {"OpenMP Region", region_of},
	[ATTRIBUTE_LABEL_TYPE] = {.is_brief = true},
	[ATTRIBUTE_CALL_COUNT] = {"Call Count", call_count_of, .is_brief = true},
	[ATTRIBUTE_NOT_COUNTED] = {"Not Counted Because", not_counted_of, .is_brief = true},
	[ATTRIBUTE_KIND] = {"Sample Kind", kind_of},
};

const char *attribute_header(enum attribute_id id, const struct label *label)
{
	return attributes[id].header ?: id == ATTRIBUTE_LABEL ? label->header : label->type_header;
}

bool attribute_is_brief(enum attribute_id id)
{
	return attributes[id].is_brief;
}

struct value attribute_value(enum attribute_id id, const struct label *label, struct view *view,
			     const struct point *point)
{
	if (attributes[id].of)
		return attributes[id].of(view, point);
	uint32_t value = value_of_label(view->profile, label, point->origin.labels);
	return text_value(id == ATTRIBUTE_LABEL
				  ? label_value_name(view, label, value)
				  : view->profile->label_values.items[value].type_name);
}

const char *attribute_text(enum attribute_id id, const struct label *label, struct view *view,
			   const struct point *point)
{
	struct value value = attribute_value(id, label, view, point);
	if (value.type == VALUE_IS_TEXT)
		return value.text;
	if (value.type == VALUE_IS_UNKNOWN)
		return "";
	scoped(buffer) struct buffer text = {0};
	if (id == ATTRIBUTE_SOURCE_LINE)
		buffer_printf(&text,
			      "%s:", attribute_text(ATTRIBUTE_SOURCE_FILE, NULL, view, point));
	value_append(&text, value);
	return intern_string(&view->strings, buffer_text(&text));
}
