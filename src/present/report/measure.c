#include "present/report/measure.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "store/result/events.h"

static struct error *find_event(const struct report_input *input, const char *name,
				const struct event **event)
{
	const struct profile *profile = input->profile;
	if ((*event = profile_event(profile, name)) && event_is_sampled(*event))
		return NULL;
	scoped(buffer) struct buffer known = {0};
	buffer_printf(&known, "%s",
		      profile_info(profile, INFO_NO_CPU_TIME) ? "" : CPU_TIME_MEASURE);
	vec_for_each(other, &profile->events) {
		if (event_is_sampled(other))
			buffer_printf(&known, "%s%.100s", known.size ? ", " : "", other->name);
	}
	return error_with_hint(error_usage("%s has no samples of '%s'", input->path, name),
			       "choose from: %s", buffer_text(&known));
}

// The longest name wins, since one may be the start of another.
static const struct event *event_in_column(const struct profile *profile, const char *typed)
{
	const struct event *best = NULL;
	vec_for_each(event, &profile->events) {
		scoped_free char *tail = xasprintf("Count:%s", event->name);
		if (strcasestr(typed, tail) && (!best || strlen(event->name) > strlen(best->name)))
			best = event;
	}
	return best ?: profile_first_event(profile);
}

// Those of -column, and then those of the sort keys.
static const char *typed_column(const struct table_style *style, size_t i)
{
	return i < style->column_count ? style->columns[i]
				       : style->sort_keys[i - style->column_count].column;
}

static const struct report_type *type_of(const struct report_options *options)
{
	static const struct report_type of_exports = {0};
	return options->type ?: &of_exports;
}

bool columns_need_result(const struct report_options *options)
{
	const struct table_style *style = &options->style;
	bool needs_result = options->event || type_of(options)->has_every_event;
	for (size_t i = 0; i < style->column_count + style->sort_key_count; i++)
		needs_result |= column_is_of_event(typed_column(style, i));
	return needs_result;
}

struct error *choose_measure(const struct report_options *options, const struct report_input *input,
			     const struct event **event)
{
	const struct profile *profile = input->profile;
	const struct table_style *style = &options->style;
	const struct report_type *type = type_of(options);
	bool has_time = !profile_info(profile, INFO_NO_CPU_TIME);
	*event = has_time ? NULL : profile_first_event(profile);
	if (type->has_fixed_layout && style->format == &text_format &&
	    (options->event || !has_time))
		tell(options->listener, MESSAGE_WARNING,
		     "the layout of gprof-cc is fixed, so its CPU Time columns hold counts of an "
		     "event");
	if (options->event && has_time && names_equal(options->event, CPU_TIME_MEASURE))
		return NULL;
	if (options->event && type->has_every_event)
		return error_with_hint(error_usage("the hw-events report has every event"),
				       "use -column or -sort-desc with the event's name");
	if (options->event)
		return find_event(input, options->event, event);
	if (type->has_every_event)
		return NULL;
	for (size_t i = 0; i < style->column_count + style->sort_key_count; i++) {
		const char *typed = typed_column(style, i);
		if (column_is_of_event(typed))
			*event = event_in_column(profile, typed);
		if (column_is_of_event(typed) || strcasestr(typed, "time"))
			return NULL;
	}
	if (profile_is_about_events(profile) && (!type->is_of_time || options->function))
		*event = profile_first_event(profile);
	return NULL;
}

struct error *measure_input(struct report_options *options, struct report_input *input,
			    struct profile *measured)
{
	const struct event *event;
	TRY(choose_measure(options, input, &event));
	// A second result is measured as the first was.
	if (!options->event && !type_of(options)->has_every_event && options->input_count > 1)
		options->event = event ? event->name : CPU_TIME_MEASURE;
	if (!event)
		return NULL;
	*measured = profile_of_event(input->profile, event);
	input->profile = measured;
	options->style.event = event->name;
	return NULL;
}
