#include "store/trace/hidden_symbols.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/vec.h"

// Where a symbol starts or ends. Between two of these lies a strip, which is all one symbol's.
struct edge {
	uint64_t address;
	uint32_t module;
	uint32_t slot; // twice the symbol's index, and one more for its end
};

static int compare_edges(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;
	return COMPARE(a->module, b->module) ?: COMPARE(a->address, b->address);
}

// For each slot, the strip that begins there.
static uint32_t *number_strips(const struct trace_symbol *symbols, size_t count)
{
	scoped_vec VEC(struct edge) edges = {0};
	for (uint32_t i = 0; i < count; i++) {
		const struct trace_symbol *symbol = &symbols[i];
		vec_push(&edges, (struct edge){symbol->start, symbol->module, 2 * i});
		vec_push(&edges,
			 (struct edge){symbol->start + symbol->size, symbol->module, 2 * i + 1});
	}
	vec_sort(&edges, compare_edges);
	uint32_t *strips = xcalloc(edges.count + 1, sizeof(*strips)), strip = 0;
	vec_for_each(edge, &edges) {
		strip += edge > edges.items && compare_edges(edge - 1, edge);
		strips[edge->slot] = strip;
	}
	return strips;
}

// `skips` has, for each strip that is taken, how far ahead a free one may be.
static uint32_t next_free(uint32_t *skips, uint32_t strip)
{
	for (; skips[strip]; strip += skips[strip])
		skips[strip] += skips[strip + skips[strip]];
	return strip;
}

bool *find_hidden_symbols(const struct trace_symbol *symbols, size_t count)
{
	scoped_free uint32_t *strips = number_strips(symbols, count);
	scoped_free uint32_t *skips = xcalloc(2 * count + 1, sizeof(*skips));
	bool *is_hidden = xcalloc(count + 1, sizeof(*is_hidden));
	for (size_t i = count; i--;) {
		is_hidden[i] = true;
		for (uint32_t strip = strips[2 * i];
		     (strip = next_free(skips, strip)) < strips[2 * i + 1];) {
			skips[strip] = 1;
			is_hidden[i] = false;
		}
	}
	return is_hidden;
}
