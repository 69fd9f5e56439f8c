#include "collect/remote/plan_codec.h"

// Each field is listed once, for both directions.
struct carrier {
	struct buffer *out; // NULL when decoding
	struct reader in;
};

// Numbers have the same sizes and byte order on every supported machine.
static void carry_bytes(struct carrier *c, void *field, size_t size)
{
	const uint8_t *taken = c->out ? NULL : reader_take(&c->in, size);
	if (c->out)
		buffer_append(c->out, field, size);
	else if (taken)
		memcpy(field, taken, size);
}
#define CARRY(c, field) carry_bytes(c, &(field), sizeof(field))

static void carry_flag(struct carrier *c, bool *flag)
{
	uint8_t byte = *flag;
	CARRY(c, byte);
	*flag = byte;
}

static void carry_text(struct carrier *c, const char **text)
{
	bool is_present = *text;
	carry_flag(c, &is_present);
	if (is_present && c->out)
		buffer_append(c->out, *text, strlen(*text) + 1);
	else if (is_present)
		*text = reader_string(&c->in);
}

static void carry_plan(struct carrier *c, struct session_plan *plan, struct remote_target *target)
{
	carry_text(c, &plan->analysis);
	carry_text(c, &plan->working_dir);
	carry_text(c, &target->process_name);
	CARRY(c, target->pid);
	carry_flag(c, &plan->sampling.whole_system);
	carry_flag(c, &plan->sampling.follow_children);
	carry_flag(c, &plan->sampling.start_paused);
	carry_flag(c, &plan->sampling.keeps_switches);
	CARRY(c, plan->sampling.interval_ns);
	CARRY(c, plan->sampling.asked_interval_ns);
	CARRY(c, plan->sampling.stack_bytes);
	for_each_analysis(analysis)
		carry_flag(c, &plan->analyses[analysis]);
	carry_flag(c, &plan->links.records_tasks);
	carry_flag(c, &plan->links.expects_itt);
	CARRY(c, plan->sampler);
	CARRY(c, plan->resume_after_ns);
	CARRY(c, plan->duration_ns);
	CARRY(c, plan->ring_buffer_ns);
	CARRY(c, plan->data_limit_bytes);
	CARRY(c, plan->slow_fps);
	CARRY(c, plan->fast_fps);
	carry_text(c, &plan->events.config);
	carry_flag(c, &plan->events.is_of_events);
	carry_flag(c, &plan->events.wants_counters);
	carry_flag(c, &plan->events.may_run_again);
}

void plan_encode(const struct session_plan *plan, struct remote_target target, struct buffer *out)
{
	struct session_plan copy = *plan;
	carry_plan(&(struct carrier){out}, &copy, &target);
	for (char *const *word = plan->program; word && *word; word++)
		buffer_append(out, *word, strlen(*word) + 1);
}

struct error *plan_decode(struct bytes bytes, struct decoded_plan *decoded)
{
	struct carrier c = {.in = reader_of(bytes.data, bytes.size)};
	carry_plan(&c, &decoded->plan, &decoded->target);
	while (c.in.left)
		vec_push(&decoded->words, reader_string(&c.in));
	if (vec_push(&decoded->words, NULL))
		decoded->plan.program = (char *const *)decoded->words.items;
	return c.in.overrun ? error_new("the plan of the collection arrived damaged") : NULL;
}

void decoded_plan_deinit(struct decoded_plan *decoded)
{
	vec_deinit(&decoded->words);
}
