#include "analysis/events/present/readings.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "store/result/events.h"

#include <math.h>

// The standard errors past which a value is rough: in points for slots, and otherwise in per cent
// of the value or of its threshold, whichever is larger.
enum { MOST_SLOT_ERROR = 5, MOST_RELATIVE_ERROR = 10 };
// A multiplexed event takes turns of a few milliseconds, and a few turns say little.
enum { LEAST_SHARED_MS = 40 };
// Starting any program takes faults and switches at a high rate.
enum { LEAST_RATE_MS = 50 };

void gauges_init(struct gauges *gauges, const struct profile *profile, bool is_of_samples)
{
	*gauges = (struct gauges){profile, is_of_samples};
	scoped(operands) struct operands operands = {profile_info(profile, INFO_CPU_MODEL)};
	vec_for_each(event, &profile->events) {
		bool is_usable =
			event_was_counted(event) && (!is_of_samples || event_is_sampled(event));
		vec_push(&operands.spellings,
			 is_usable ? event_spelling_of(event) : (struct event_spelling){0});
	}
	for (size_t i = 0; i < event_metric_count; i++) {
		struct gauge gauge = {&event_metrics[i]};
		if (!expression_compile(gauge.metric->text, &operands, &gauge.value))
			continue;
		if (gauge.metric->base)
			expression_compile(gauge.metric->base, &operands, &gauge.base);
		vec_push(&gauges->list, gauge);
	}
}

void gauges_deinit(struct gauges *gauges)
{
	vec_for_each(gauge, &gauges->list) {
		expression_deinit(&gauge->value);
		expression_deinit(&gauge->base);
	}
	vec_deinit(&gauges->list);
}

// As if samples fell at random. No sample at all is as uncertain as one.
static double count_error(const struct gauges *gauges, const struct event *event,
			  struct event_sum sum)
{
	if (event_coverage(event) < 1 && event->running_ns < (uint64_t)LEAST_SHARED_MS * NS_PER_MS)
		return (double)MAX(sum.count, event->period);
	if (!gauges->is_of_samples && event->flags & EVENT_HAS_COUNT)
		return 0;
	if (sum.samples)
		return (double)sum.count / sqrt((double)sum.samples);
	return event->sample_count ? (double)event->count / (double)event->sample_count
				   : (double)event->period / event_coverage(event);
}

static bool uses_event_before(const struct expression *expression, const struct step *step)
{
	for (const struct step *earlier = expression->steps.items; earlier < step; earlier++) {
		if (earlier->type == STEP_EVENT && earlier->event == step->event)
			return true;
	}
	return false;
}

// Moves each count in turn by its own error, and sees how far the value follows.
static double value_error(const struct gauges *gauges, const struct expression *expression,
			  const struct event_sum *sums, double *counts, double seconds)
{
	double value = expression_value(expression, counts, seconds), variance = 0;
	vec_for_each(step, &expression->steps) {
		if (step->type != STEP_EVENT || uses_event_before(expression, step))
			continue;
		uint32_t i = step->event;
		counts[i] += count_error(gauges, &gauges->profile->events.items[i], sums[i]);
		variance += pow(expression_value(expression, counts, seconds) - value, 2);
		counts[i] = (double)sums[i].count;
	}
	return sqrt(variance);
}

static bool is_rough(const struct event_metric *metric, double value, double error, double seconds)
{
	if (metric->unit == GIVES_SLOTS)
		return error > MOST_SLOT_ERROR;
	if (metric->unit == GIVES_PER_SECOND && seconds * 1000 < LEAST_RATE_MS)
		return true;
	return error > MAX(value, metric->threshold) * MOST_RELATIVE_ERROR / 100;
}

static struct value value_as(enum formula_unit unit, double value)
{
	if (unit == GIVES_COUNT)
		return count_value(value < 0x1p64 ? (uint64_t)value : UINT64_MAX);
	if (unit == GIVES_PERCENT || unit == GIVES_SLOTS)
		return (struct value){VALUE_IS_PERCENT, .real = CLAMP(value, 0, 100)};
	return ratio_value(value);
}

struct gauge_reading gauge_read(const struct gauges *gauges, const struct gauge *gauge,
				const struct event_sum *sums, uint64_t cpu_time_ns)
{
	const struct event_metric *metric = gauge->metric;
	size_t events = gauges->profile->events.count;
	scoped_free double *counts = xcalloc(events, sizeof(*counts));
	for (size_t i = 0; i < events; i++)
		counts[i] = (double)sums[i].count;
	double seconds = (double)cpu_time_ns / NS_PER_SECOND;
	double value = expression_value(&gauge->value, counts, seconds);
	if (!isfinite(value))
		return (struct gauge_reading){0};
	bool rough = is_rough(metric, value,
			      value_error(gauges, &gauge->value, sums, counts, seconds), seconds);
	return (struct gauge_reading){
		.value = value_as(metric->unit, value),
		.is_rough = rough,
		.is_high = !rough && metric->threshold && value > metric->threshold,
		.weight = value * expression_value(&gauge->base, counts, seconds),
	};
}
