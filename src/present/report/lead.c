#include "present/report/lead.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "store/result/events.h"

const char *lead_name(const struct profile *profile, const struct stream *lead)
{
	return lead == &profile->streams.items[STREAM_OF_CPU_TIME] ? "cpu-time" : lead->name;
}

const struct stream *purpose_of(const struct profile *profile)
{
	vec_for_each(stream, &profile->streams) {
		if (stream_is_lead(stream) && stream->flags & STREAM_IS_PURPOSE)
			return stream;
	}
	return &profile->streams.items[STREAM_OF_CPU_TIME];
}

bool is_choosable(const struct profile *profile, const struct stream *stream)
{
	return stream_is_lead(stream) &&
	       (stream != &profile->streams.items[STREAM_OF_CPU_TIME] ||
		!profile_info(profile, INFO_NO_CPU_TIME) || stream == purpose_of(profile));
}

static struct error *find_lead(const struct report_input *input, const char *typed,
			       const struct stream **lead)
{
	const struct profile *profile = input->profile;
	scoped(buffer) struct buffer known = {0};
	vec_for_each(stream, &profile->streams) {
		if (!is_choosable(profile, stream))
			continue;
		*lead = stream;
		if (names_equal(typed, lead_name(profile, stream)))
			return NULL;
		buffer_printf(&known, "%s%.100s", known.size ? ", " : "",
			      lead_name(profile, stream));
	}
	return error_with_hint(error_usage("%s has no samples of '%s'", input->path, typed),
			       "choose from: %s", buffer_text(&known));
}

// One measure's name may be the start of another's, so the longest that fits is meant.
static const struct stream *lead_of_measure(const struct profile *profile, const char *typed)
{
	const struct stream *best = NULL;
	size_t longest = 0;
	vec_for_each(stream, &profile->streams) {
		const struct stream *lead =
			stream_is_lead(stream) ? stream : profile_stream(profile, stream->beside);
		if (lead == &profile->streams.items[STREAM_OF_CPU_TIME])
			continue;
		const char *measures[] = {stream->sum, stream->count};
		for (size_t i = 0; i < COUNT_OF(measures); i++) {
			size_t length = strlen(measures[i]);
			if (length > longest && column_name_contains(typed, measures[i])) {
				best = lead;
				longest = length;
			}
		}
	}
	return best;
}

// NULL if it is no column of any stream.
static const struct stream *lead_of_column(const struct profile *profile, const char *typed)
{
	const struct stream *named = lead_of_measure(profile, typed);
	if (named)
		return named;
	const struct event *event = profile_first_event(profile);
	if (event && column_name_contains(typed, ANY_EVENT_COLUMN))
		return &profile->streams.items[event->stream];
	return strcasestr(typed, "time") ? &profile->streams.items[STREAM_OF_CPU_TIME] : NULL;
}

struct error *choose_lead(const struct report_options *options, const struct report_input *input,
			  const struct stream **lead)
{
	static const struct report_type of_exports = {0};
	const struct profile *profile = input->profile;
	const struct table_style *style = &options->style;
	const struct report_type *type = options->type ?: &of_exports;
	const struct stream *cpu_time = &profile->streams.items[STREAM_OF_CPU_TIME], *asked = NULL;
	const struct stream *usual =
		is_choosable(profile, cpu_time) ? cpu_time : purpose_of(profile);
	*lead = usual;
	if (options->event && type->has_every_event &&
	    (usual != cpu_time || !names_equal(options->event, lead_name(profile, cpu_time))))
		return error_with_hint(error_usage("the hw-events report has every event"),
				       "use -column or -sort-desc with the event's name");
	if (type->has_every_event)
		return NULL;
	if (options->event)
		return find_lead(input, options->event, lead);
	for (size_t i = 0; !asked && i < typed_column_count(style); i++)
		asked = lead_of_column(profile, typed_column(style, i));
	// VTune has CPU time in some reports even of a collection of events.
	bool keeps_time = type->is_of_time && !options->function &&
			  purpose_of(profile)->unit == UNIT_OCCURRENCES;
	if (!asked && !keeps_time)
		asked = purpose_of(profile);
	*lead = asked && asked != cpu_time ? asked : usual;
	return NULL;
}
