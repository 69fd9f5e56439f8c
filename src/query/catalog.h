// What can be asked of a result: its metrics, and its keys. They come from the streams and labels
// that it declares. Those that an analysis could have declared are here too, with the cure, so that
// asking for one is not taken for a typing error.
#pragma once

#include "query/dimension.h"
#include "query/metric.h"

// A stream, and the quantities that it is added up in.
struct summed_stream {
	const struct stream *stream;
	enum quantity sum, count; // QUANTITIES if it is not counted
};

// Queries and columns point into it, so it must not move.
struct catalog {
	const struct profile *profile;
	const struct stream *lead;
	VEC(struct summed_stream) summed; // the lead, and then its companions
	VEC(struct summed_stream) major;  // those of them that are exported
	VEC(struct metric) metrics;	  // in the order of columns; the first is the lead's sum
	VEC(const struct dimension *) keys;
	const char *cure_of_key[MOST_DIMENSIONS]; // by id; NULL unless the result lacks it

	// Which part of the lead's weight a sample is. Both are empty if there are no parts.
	uint8_t *part_of_stack;
	VEC(uint8_t) part_of_level; // the last is also that of all higher concurrencies

	struct dimension of_label[MOST_DIMENSIONS - DIMENSIONS];
};

// What an analysis may declare in a result. Any of it may be missing.
struct declarations {
	const struct stream *const *streams; // up to a NULL
	const struct label *const *labels;   // the same
	enum dimension_id key;		     // says nothing without its first stream; or 0
	const char *cure;		     // "'-collect threading'"
	// Adds parts to a catalog that has only its lead's own metrics yet.
	void (*divide_lead)(struct catalog *catalog);
};

// Of all analyses, up to a NULL.
extern const struct declarations *const known_declarations[];

// A profile without samples that declares all that they can, to check a request without a result.
void profile_of_all_analyses(struct profile *profile);

// `lead` is one of the profile's streams.
void catalog_init(struct catalog *catalog, const struct profile *profile,
		  const struct stream *lead);
// Leaves it all zeros, which it also takes.
void catalog_deinit(struct catalog *catalog);

static inline bool leads_with_cpu_time(const struct catalog *catalog)
{
	return catalog->lead == &catalog->profile->streams.items[STREAM_OF_CPU_TIME];
}

static inline struct value lead_value(const struct catalog *catalog, uint64_t weight)
{
	return value_in(catalog->lead->unit, weight);
}

// By its exact name; or NULL.
const struct metric *catalog_metric(const struct catalog *catalog, const char *name);
// 0 if there is no such metric.
uint64_t named_amount(const struct catalog *catalog, const char *name,
		      const struct amounts *amounts);
// By its name or header. Refuses a key that is unknown, or that Kelvin lacks.
struct error *catalog_find_key(const struct catalog *catalog, const char *typed,
			       const struct dimension **dimension);
// What ranks the rows of a grouping.
struct terms catalog_ranking(const struct catalog *catalog, const struct grouping *grouping);
