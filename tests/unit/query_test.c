// The engine against a naive reference that spells out every sample's stack, on random profiles.
#include "base/cleanup.h"
#include "base/macros.h"
#include "query/groups.h"

#include <setjmp.h>
#include <stdio.h>

#include <cmocka.h>

enum { SEEDS = 300, FUNCTIONS = 6, SCOPES = 20, FRAMES = 25, STACKS = 60, THREADS = 3 };
enum { SAMPLES = 400, MANY_SAMPLES = 2 * SAMPLE_CHUNK_ROWS + 100, NS_APART = 10 };

struct trial {
	struct profile profile;
	struct catalog catalog;
	VEC(struct sample) samples;
	struct query query;
	unsigned short random[3];
	const char *kept_function; // by the filters, or NULL
	const char *dropped_thread;
};

static void trial_deinit(struct trial *trial)
{
	catalog_deinit(&trial->catalog);
	profile_deinit(&trial->profile);
	vec_deinit(&trial->samples);
	filters_deinit(&trial->query.filters);
}

static uint32_t below(struct trial *trial, size_t limit)
{
	return (uint32_t)((size_t)nrand48(trial->random) % limit);
}

static const char *numbered(struct profile *profile, const char *stem, size_t number)
{
	scoped_free char *name = xasprintf("%s%zu", stem, number);
	return intern_string(&profile->strings, name);
}

static void add_code(struct trial *trial)
{
	struct profile *profile = &trial->profile;
	const char *none = intern_string(&profile->strings, "");
	for (uint32_t is_system = 0; is_system < 2; is_system++)
		vec_push(&profile->modules,
			 (struct module){numbered(profile, "module", is_system), none, none, none,
					 .is_system = is_system});
	uint32_t first_function = profile->functions.count, first_scope = profile->scopes.count;
	for (uint32_t i = 0; i < FUNCTIONS; i++) {
		const char *name = numbered(profile, "f", i);
		vec_push(&profile->functions, (struct function){name, name, 1 + i % 2});
		vec_push(&profile->scopes,
			 (struct scope){NO_INDEX, SCOPE_FUNCTION, first_function + i,
					.vectorization = none});
	}
	for (uint32_t i = FUNCTIONS; i < SCOPES; i++) {
		uint32_t parent = first_scope + below(trial, i);
		uint32_t function = profile->scopes.items[parent].function;
		bool is_loop = below(trial, 2);
		// What is inlined belongs to the same module.
		if (!is_loop)
			function = first_function + (function - first_function + 2) % FUNCTIONS;
		vec_push(&profile->scopes,
			 (struct scope){parent, is_loop ? SCOPE_LOOP : SCOPE_INLINED, function, 0,
					1 + below(trial, 3), i, none});
	}
	uint32_t first_frame = profile->frames.count;
	for (uint32_t i = 0; i < FRAMES; i++)
		vec_push(&profile->frames, (struct frame){first_scope + below(trial, SCOPES)});
	for (uint32_t i = 0; i < STACKS; i++) {
		uint32_t parent = i && below(trial, 8) ? RESERVED_STACKS + below(trial, i)
						       : below(trial, STACK_TRUNCATED + 1);
		vec_push(&profile->stacks,
			 (struct stack){parent, first_frame + below(trial, FRAMES)});
	}
}

static void add_samples(struct trial *trial, size_t count)
{
	struct profile *profile = &trial->profile;
	vec_push(&profile->processes, (struct process){numbered(profile, "process", 0)});
	for (uint32_t i = 0; i < THREADS; i++)
		vec_push(&profile->threads, (struct thread){numbered(profile, "thread", i), 0, i});
	for (size_t i = 0; i < count; i++) {
		uint32_t stack = below(trial, 20) ? RESERVED_STACKS + below(trial, STACKS)
						  : STACK_KERNEL_NOT_SAMPLED;
		struct sample sample = {i * NS_APART, 1 + below(trial, 1000), stack,
					below(trial, THREADS)};
		vec_push(&trial->samples, sample);
		samples_append(&profile->streams.items->samples, sample);
	}
	samples_finish(&profile->streams.items->samples);
	profile->elapsed_ns = count * NS_APART;
	for (uint64_t begin_ns = 0; begin_ns < profile->elapsed_ns;) {
		uint64_t end_ns = begin_ns + 1 + below(trial, profile->elapsed_ns / 4);
		vec_push(&profile->intervals,
			 (struct interval){below(trial, 3) ? INTERVAL_MARK : INTERVAL_PAUSE,
					   numbered(profile, "mark", below(trial, 2)), begin_ns,
					   end_ns});
		begin_ns = end_ns;
	}
}

static void choose_query(struct trial *trial)
{
	struct query *query = &trial->query;
	query->modes = (struct view_modes){below(trial, 3), below(trial, 3), below(trial, 2)};
	if (below(trial, 2))
		grouping_add(&query->grouping, &dimensions[DIMENSION_THREAD]);
	if (below(trial, 2))
		grouping_add(&query->grouping, &dimensions[DIMENSION_MARK]);
	grouping_add(&query->grouping, &dimensions[DIMENSION_FUNCTION]);
	if (!below(trial, 3)) {
		trial->kept_function = "f2";
		assert_null(filters_add(&query->filters, &trial->catalog, "function=f2"));
	}
	if (!below(trial, 3)) {
		trial->dropped_thread = "thread1";
		assert_null(filters_add(&query->filters, &trial->catalog, "Thread != thread1"));
	}
	if (below(trial, 2)) {
		query->filters.begin_ns = below(trial, trial->profile.elapsed_ns);
		query->filters.end_ns =
			query->filters.begin_ns + 1 + below(trial, trial->profile.elapsed_ns);
	}
}

struct shown {
	VEC(const struct scope *) scopes; // from the outermost; NULL is [Outside any loop]
};

static const struct function *function_of(const struct profile *profile, const struct scope *scope)
{
	return &profile->functions.items[scope->function];
}

static void show_scopes(const struct trial *trial, uint32_t index, bool only_outermost,
			struct shown *shown)
{
	const struct scope *scope = &trial->profile.scopes.items[index];
	struct view_modes modes = trial->query.modes;
	if (scope->parent != NO_INDEX)
		show_scopes(trial, scope->parent, only_outermost, shown);
	bool wanted[] = {
		[SCOPE_FUNCTION] =
			modes.loops != LOOPS_ONLY ||
			function_of(&trial->profile, scope)->type == FUNCTION_PLACEHOLDER,
		[SCOPE_INLINED] =
			modes.loops != LOOPS_ONLY && !modes.hide_inlined && !only_outermost,
		[SCOPE_LOOP] = modes.loops != LOOPS_HIDDEN && !only_outermost,
	};
	if (wanted[scope->type])
		vec_push(&shown->scopes, scope);
}

static uint32_t scope_of_stack(const struct profile *profile, uint32_t stack)
{
	return profile->frames.items[profile->stacks.items[stack].frame].scope;
}

// 1 for user code, 2 for system code, and 0 for the root and placeholders.
static uint32_t module_of_stack(const struct profile *profile, uint32_t stack)
{
	return stack ? function_of(profile, &profile->scopes.items[scope_of_stack(profile, stack)])
			       ->module
		     : 0;
}

// Returns whether any user code is on it.
static bool show_stack(const struct trial *trial, uint32_t stack, struct shown *shown)
{
	const struct profile *profile = &trial->profile;
	if (stack == STACK_ROOT)
		return false;
	uint32_t parent = profile->stacks.items[stack].parent;
	bool has_user_code = show_stack(trial, parent, shown);
	enum stack_mode mode = trial->query.modes.stacks;
	if (mode == STACKS_ALL || module_of_stack(profile, stack) != 2)
		show_scopes(trial, scope_of_stack(profile, stack), false, shown);
	else if (mode == STACKS_USER_PLUS_ONE && module_of_stack(profile, parent) == 1)
		show_scopes(trial, scope_of_stack(profile, stack), true, shown);
	return has_user_code || module_of_stack(profile, stack) == 1;
}

static void show_sample(const struct trial *trial, uint32_t stack, struct shown *shown)
{
	bool has_user_code = show_stack(trial, stack, shown);
	struct view_modes modes = trial->query.modes;
	if (modes.loops == LOOPS_ONLY) {
		if (!shown->scopes.count)
			vec_push(&shown->scopes, NULL);
	} else if (modes.stacks != STACKS_ALL && !has_user_code && stack >= RESERVED_STACKS) {
		scoped_vec struct shown own = {0};
		show_scopes(trial, scope_of_stack(&trial->profile, stack), false, &own);
		vec_push(&shown->scopes, vec_last(&own.scopes));
	}
}

static char *name_of(const struct profile *profile, const struct scope *scope)
{
	if (!scope)
		return xstrdup("[Outside any loop]");
	const char *name = function_of(profile, scope)->name;
	return scope->type == SCOPE_LOOP ? xasprintf("[Loop at line %u in %s]", scope->line, name)
					 : xstrdup(name);
}

static void spell_context(const struct trial *trial, const struct sample *sample,
			  struct buffer *out)
{
	const char *mark = "[Outside any mark]";
	vec_for_each(interval, &trial->profile.intervals) {
		if (interval->type == INTERVAL_MARK && interval->begin_ns <= sample->time_ns &&
		    sample->time_ns < interval->end_ns)
			mark = interval->label;
	}
	if (grouping_has(&trial->query.grouping, DIMENSION_THREAD))
		buffer_printf(out, "thread%u / ", sample->thread);
	if (grouping_has(&trial->query.grouping, DIMENSION_MARK))
		buffer_printf(out, "%s / ", mark);
}

static bool is_kept(const struct trial *trial, const struct sample *sample,
		    const struct scope *leaf)
{
	const struct filters *filters = &trial->query.filters;
	if (trial->kept_function &&
	    (!leaf || strcmp(function_of(&trial->profile, leaf)->name, trial->kept_function) != 0))
		return false;
	return !(trial->dropped_thread && sample->thread == 1) &&
	       sample->time_ns >= filters->begin_ns &&
	       (!filters->end_ns || sample->time_ns < filters->end_ns);
}

// Nanoseconds under descriptions such as "total of thread0 / f1". The reference adds, the engine's
// answers subtract, and nothing must be left.
struct ledger {
	struct intern_pool keys;
	VEC(int64_t) ns;
};

static void ledger_deinit(struct ledger *ledger)
{
	intern_pool_deinit(&ledger->keys);
	vec_deinit(&ledger->ns);
}

static void enter(struct ledger *ledger, int64_t ns, const char *what, const char *context,
		  const char *name)
{
	scoped_free char *key = xasprintf("%s of %s%s", what, context, name);
	uint32_t number = intern_bytes(&ledger->keys, key, strlen(key));
	vec_resize(&ledger->ns, ledger->keys.entries.count);
	ledger->ns.items[number] += ns;
}

static void enter_sample(const struct trial *trial, const struct sample *sample,
			 struct ledger *ledger)
{
	scoped_vec struct shown shown = {0};
	show_sample(trial, sample->stack, &shown);
	if (!shown.scopes.count || !is_kept(trial, sample, vec_last(&shown.scopes)))
		return;
	int64_t ns = (int64_t)sample->weight;
	scoped(buffer) struct buffer context = {0}, path = {0};
	scoped(intern_pool) struct intern_pool seen = {0};
	spell_context(trial, sample, &context);
	vec_for_each(scope, &shown.scopes) {
		scoped_free char *name = name_of(&trial->profile, *scope);
		buffer_printf(&path, "%s;", name);
		size_t before = seen.entries.count;
		if (intern_bytes(&seen, name, strlen(name)) == before)
			enter(ledger, 2 * ns, "total", buffer_text(&context), name);
		if (scope == &vec_last(&shown.scopes))
			enter(ledger, 3 * ns, "self", buffer_text(&context), name);
	}
	enter(ledger, ns, "stack", buffer_text(&context), buffer_text(&path));
}

static void spell_path(const struct query *query, struct answer *answer, uint32_t node,
		       struct buffer *path)
{
	uint32_t parent = answer->nodes.items[node].parent;
	struct grouping part = grouping_part(&query->grouping, parent != NO_INDEX);
	struct point point = answer_point(answer, node);
	if (parent != NO_INDEX)
		spell_path(query, answer, parent, path);
	if (part.count)
		buffer_printf(path, parent == NO_INDEX ? "%s / " : "%s;",
			      grouping_label(&part, &answer->view, &point));
}

// Every shape must give the same self times, and both shapes with callers the same totals.
static void enter_answer(struct trial *trial, enum tree_shape shape, struct ledger *ledger)
{
	struct query *query = &trial->query;
	scoped(answer) struct answer answer = {0};
	scoped(groups) struct groups places = {0};
	query->shape = shape;
	assert_null(query_run(&trial->catalog, query, &answer));
	groups_of_places(&answer, &places);
	vec_for_each(place, &places.list) {
		struct point point = answer_point(&answer, place->node);
		const char *label = grouping_label(&query->grouping, &answer.view, &point);
		enter(ledger, -(int64_t)lead_weight(&place->costs.self), "self", "", label);
		if (shape != TREE_LEAVES)
			enter(ledger, -(int64_t)lead_weight(&place->costs.total), "total", "",
			      label);
	}
	for (uint32_t node = 0; shape == TREE_WHOLE && node < answer.nodes.count; node++) {
		scoped(buffer) struct buffer path = {0};
		spell_path(query, &answer, node, &path);
		enter(ledger, -(int64_t)lead_weight(&answer.nodes.items[node].costs.self), "stack",
		      "", buffer_text(&path));
	}
}

// Returns how many sums were compared.
static size_t run_trial(unsigned short seed, size_t samples)
{
	scoped(trial) struct trial trial = {.random = {seed, seed * 31, seed * 977}};
	scoped(ledger) struct ledger ledger = {0};
	profile_init(&trial.profile);
	add_code(&trial);
	add_samples(&trial, samples);
	catalog_init(&trial.catalog, &trial.profile, trial.profile.streams.items);
	choose_query(&trial);
	vec_for_each(sample, &trial.samples)
		enter_sample(&trial, sample, &ledger);
	for (enum tree_shape shape = TREE_LEAVES; shape <= TREE_COMPACT; shape++)
		enter_answer(&trial, shape, &ledger);
	for (size_t i = 0; i < ledger.ns.count; i++) {
		if (ledger.ns.items[i])
			fail_msg("seed %u: the %s is off by %lld ns", seed,
				 ledger.keys.entries.items[i].bytes, (long long)ledger.ns.items[i]);
	}
	return ledger.ns.count;
}

static void test_every_mode_grouping_and_filter_agrees_with_the_reference(void **state)
{
	(void)state;
	size_t compared = 0;
	for (int seed = 1; seed <= SEEDS; seed++)
		compared += run_trial(seed, SAMPLES);
	assert_true(compared > 10 * SEEDS);
}

static void test_time_filters_and_marks_hold_across_chunks(void **state)
{
	(void)state;
	size_t compared = 0;
	for (unsigned short seed = 1; seed <= 4; seed++)
		compared += run_trial(seed, MANY_SAMPLES);
	assert_true(compared > 0);
}

static bool differ(uint64_t a_samples, uint64_t b_samples)
{
	return differ_beyond_noise(&(struct amounts){{a_samples * 1000, a_samples}},
				   &(struct amounts){{b_samples * 1000, b_samples}});
}

static void test_noise_is_three_standard_deviations_of_both_counts(void **state)
{
	(void)state;
	assert_false(differ(0, 0));
	assert_false(differ(0, 8));
	assert_true(differ(0, 10));
	// The variances add up to 10,000, so the margin is 300.
	assert_false(differ(5149, 4851));
	assert_true(differ(5151, 4849));
	assert_true(differ(4849, 5151));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_mode_grouping_and_filter_agrees_with_the_reference),
		cmocka_unit_test(test_time_filters_and_marks_hold_across_chunks),
		cmocka_unit_test(test_noise_is_three_standard_deviations_of_both_counts),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
