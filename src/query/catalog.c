#include "query/catalog.h"

#include "base/cleanup.h"
#include "base/lack.h"
#include "base/macros.h"
#include "base/text.h"

#include <assert.h>

// `declared` is declared as each stream or label of each analysis, and `known` as that analysis.
#define for_each_known(known, declared, member)                                                    \
	for (const struct declarations *const *(known) = known_declarations; *(known); (known)++)  \
		for (const struct declared *const *(declared) = (*(known))->member;                \
		     (declared) && *(declared); (declared)++)

// With a cure, they are metrics that add up nothing.
static void add_measures(struct catalog *catalog, struct summed_stream summed, const char *cure)
{
	const struct stream *stream = summed.stream;
	struct metric sum = {stream->sum, stream->brief, METRIC_IS_SUM, {0}, stream, cure};
	struct metric count = {stream->count, stream->count, METRIC_IS_COUNT, {0}, stream, cure};
	if (!cure) {
		sum.terms.added = 1U << summed.sum;
		count.terms.added = 1U << summed.count;
		vec_push(&catalog->summed, summed);
	}
	vec_push(&catalog->metrics, sum);
	if (count.name && *count.name)
		vec_push(&catalog->metrics, count);
}

static void add_metrics(struct catalog *catalog)
{
	const struct profile *profile = catalog->profile;
	add_measures(catalog,
		     (struct summed_stream){catalog->lead, QUANTITY_WEIGHT, QUANTITY_SAMPLES},
		     NULL);
	for (const struct declarations *const *known = known_declarations; *known; known++) {
		if ((*known)->divide_lead)
			(*known)->divide_lead(catalog);
	}
	enum quantity next = QUANTITY_COMPANIONS;
	vec_for_each(stream, &profile->streams) {
		if (stream_is_lead(stream) ||
		    profile_stream(profile, stream->beside) != catalog->lead)
			continue;
		enum quantity sum = next++, count = *stream->count ? next++ : QUANTITIES;
		assert(next <= QUANTITIES);
		add_measures(catalog, (struct summed_stream){stream, sum, count}, NULL);
	}
	vec_for_each(summed, &catalog->summed) {
		if (stream_is_major(summed->stream))
			vec_push(&catalog->major, *summed);
	}
	for_each_known(known, stream, streams) {
		if (profile_stream(profile, (*stream)->beside ?: "") == catalog->lead &&
		    !catalog_metric(catalog, (*stream)->sum))
			add_measures(catalog, (struct summed_stream){*stream}, (*known)->cure);
	}
}

static void add_label(struct catalog *catalog, const struct label *label, const char *cure)
{
	size_t number = catalog->keys.count - DIMENSION_REGION;
	assert(number < COUNT_OF(catalog->of_label));
	catalog->of_label[number] = dimension_of_label(label, DIMENSIONS + number);
	catalog->cure_of_key[DIMENSIONS + number] = cure;
	vec_push(&catalog->keys, &catalog->of_label[number]);
}

static void add_keys(struct catalog *catalog)
{
	const struct profile *profile = catalog->profile;
	for (size_t id = 0; id < DIMENSION_REGION; id++)
		vec_push(&catalog->keys, &dimensions[id]);
	vec_for_each(label, &profile->labels)
		add_label(catalog, label, NULL);
	for_each_known(known, label, labels) {
		if (!profile_label(profile, (*label)->key))
			add_label(catalog, *label, (*known)->cure);
	}
	for (size_t id = DIMENSION_REGION; id < NAMED_DIMENSIONS; id++)
		vec_push(&catalog->keys, &dimensions[id]);
	for (const struct declarations *const *known = known_declarations; *known; known++) {
		if ((*known)->key && !profile_stream(profile, (*known)->streams[0]->name))
			catalog->cure_of_key[(*known)->key] = (*known)->cure;
	}
}

void profile_of_all_analyses(struct profile *profile)
{
	profile_init(profile);
	for_each_known(known, stream, streams) {
		profile_add_stream(profile, *stream);
		vec_last(&profile->streams).flags &= ~STREAM_IS_PURPOSE;
	}
	for_each_known(known, label, labels)
		profile_add_label(profile, *label);
}

void catalog_init(struct catalog *catalog, const struct profile *profile, const struct stream *lead)
{
	*catalog = (struct catalog){profile, lead};
	add_metrics(catalog);
	add_keys(catalog);
}

void catalog_deinit(struct catalog *catalog)
{
	vec_deinit(&catalog->summed);
	vec_deinit(&catalog->major);
	vec_deinit(&catalog->metrics);
	vec_deinit(&catalog->keys);
	free(catalog->part_of_stack);
	vec_deinit(&catalog->part_of_level);
	*catalog = (struct catalog){0};
}

const struct metric *catalog_metric(const struct catalog *catalog, const char *name)
{
	vec_for_each(metric, &catalog->metrics) {
		if (strcmp(metric->name, name) == 0)
			return metric;
	}
	return NULL;
}

uint64_t named_amount(const struct catalog *catalog, const char *name,
		      const struct amounts *amounts)
{
	const struct metric *metric = catalog_metric(catalog, name);
	return metric ? terms_amount(metric->terms, amounts) : 0;
}

static const struct lack lacking_keys[] = {
	{"core", "CPU topology", "use the key 'cpuid'"},
	{"package", "CPU topology", "use the key 'cpuid'"},
	{"callstack", "such grouping", "use '-report callstacks'"},
	{"source-function", "such grouping", "use the key 'function'"},
	{"loop", "such grouping", "use '-loop-mode loop-only'"},
};

struct error *catalog_find_key(const struct catalog *catalog, const char *typed,
			       const struct dimension **dimension)
{
	const char *names[MOST_DIMENSIONS];
	for (size_t i = 0; i < catalog->keys.count; i++) {
		const struct dimension *key = *dimension = catalog->keys.items[i];
		names[i] = key->name;
		scoped_free char *header = xstrdup(attribute_header(key->attribute, key->label));
		bool is_named = names_equal(typed, names[i]) || names_equal(typed, header);
		for (char *space = header; (space = strchr(space, ' '));)
			*space = '-';
		if (is_named || names_equal(typed, header))
			return NULL;
	}
	TRY(refuse_lacking("key", typed, lacking_keys, COUNT_OF(lacking_keys)));
	return error_unknown_name("key", typed, names, catalog->keys.count);
}

struct terms catalog_ranking(const struct catalog *catalog, const struct grouping *grouping)
{
	for (size_t i = 0; i < grouping->count; i++) {
		const struct label *label = grouping->by[i]->label;
		scoped_free char *names = xstrdup(label ? label->ranked_by ?: "" : "");
		struct terms sum = {0};
		for (char *rest = names, *name; (name = strsep(&rest, ","));) {
			const struct metric *metric = catalog_metric(catalog, name);
			sum.added |= metric ? metric->terms.added : 0;
		}
		if (sum.added)
			return sum;
	}
	return LEAD_TERMS;
}
