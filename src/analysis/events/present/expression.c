#include "analysis/events/present/expression.h"

#include "analysis/events/present/formulas.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"

#include <ctype.h>

enum { DEEPEST_STACK = 32, MOST_PMUS = 4 };

struct compiler {
	const struct operands *operands;
	struct expression *out;
	uint32_t scope;
	// The types of a hybrid CPU's cores that the events so far were limited to, as a checksum.
	uint64_t cores;
	bool has_cores;
};

static bool compile_sum(struct compiler *compiler, const char **text);

static void emit_operator(struct compiler *compiler, char symbol)
{
	vec_push(&compiler->out->steps, (struct step){STEP_OPERATOR, .symbol = symbol});
}

static uint64_t core_checksum(const char *pmu)
{
	uint64_t checksum = 0;
	for (const char *letter = pmu; strstr(pmu, "cpu_") == pmu && *letter; letter++)
		checksum = hash_u64(checksum + (uint8_t)*letter);
	return checksum;
}

// perf gives each type of core an event of its own, and those are added up.
static bool compile_event(struct compiler *compiler, const char *name)
{
	const char *pmus[MOST_PMUS];
	size_t count = 0;
	uint64_t cores = 0;
	for (uint32_t i = 0; i < compiler->operands->spellings.count && count < MOST_PMUS; i++) {
		const struct event_spelling *spelling = &compiler->operands->spellings.items[i];
		bool is_new = spelling->bare && spelling->scope == compiler->scope &&
			      names_equal(spelling->bare, name);
		for (size_t j = 0; j < count; j++)
			is_new &= strchr(pmus[j], '_') && strchr(spelling->pmu, '_') &&
				  strcmp(pmus[j], spelling->pmu) != 0;
		if (!is_new)
			continue;
		vec_push(&compiler->out->steps, (struct step){STEP_EVENT, .event = i});
		if (count)
			emit_operator(compiler, '+');
		pmus[count++] = spelling->pmu;
		cores += core_checksum(spelling->pmu);
	}
	if (!count || (compiler->has_cores && cores != compiler->cores))
		return false;
	compiler->cores = cores;
	compiler->has_cores = true;
	return true;
}

static bool fits_model(const struct formula *formula, const char *model)
{
	if (!formula->models || !model || !*model)
		return !formula->models;
	scoped_free char *word = xasprintf(" %s ", model);
	return strstr(formula->models, word);
}

static bool compile_defined(struct compiler *compiler, const char *name)
{
	if (strcmp(name, CPU_SECONDS) == 0) {
		vec_push(&compiler->out->steps, (struct step){STEP_CPU_SECONDS});
		return true;
	}
	size_t step_count = compiler->out->steps.count;
	const struct compiler before = *compiler;
	for (size_t i = 0; i < formula_count; i++) {
		const char *text = formulas[i].text;
		if (strcmp(formulas[i].name, name) != 0 ||
		    !fits_model(&formulas[i], compiler->operands->model))
			continue;
		if (compile_sum(compiler, &text))
			return true;
		*compiler = before;
		compiler->out->steps.count = step_count;
	}
	return false;
}

// Moves past the next symbol and gives it, if it is one of these; otherwise gives 0.
static char take_symbol(const char **text, const char *symbols)
{
	*text += strspn(*text, " ");
	if (!**text || !strchr(symbols, **text))
		return '\0';
	return *(*text)++;
}

static bool compile_factor(struct compiler *compiler, const char **text)
{
	if (take_symbol(text, "("))
		return compile_sum(compiler, text) && take_symbol(text, ")");
	scoped_free char *word = xstrndup(*text, strcspn(*text, " +-*/()"));
	*text += strlen(word);
	if (*word == '$')
		return compile_defined(compiler, word + 1);
	if (!isdigit((uint8_t)*word))
		return compile_event(compiler, word);
	struct step step = {STEP_NUMBER};
	if (!parse_number(word, &step.number))
		return false;
	vec_push(&compiler->out->steps, step);
	return true;
}

static bool compile_chain(struct compiler *compiler, const char **text, const char *symbols,
			  bool (*compile_part)(struct compiler *, const char **))
{
	if (!compile_part(compiler, text))
		return false;
	for (char symbol; (symbol = take_symbol(text, symbols));) {
		if (!compile_part(compiler, text))
			return false;
		emit_operator(compiler, symbol);
	}
	return true;
}

static bool compile_product(struct compiler *compiler, const char **text)
{
	return compile_chain(compiler, text, "*/", compile_factor);
}

static bool compile_sum(struct compiler *compiler, const char **text)
{
	return compile_chain(compiler, text, "+-", compile_product);
}

bool expression_compile(const char *text, const struct operands *operands,
			struct expression *expression)
{
	static const uint32_t scopes[] = {0,
					  EVENT_USER_ONLY,
					  EVENT_KERNEL_ONLY,
					  EVENT_SOME_CORES,
					  EVENT_SOME_CORES | EVENT_USER_ONLY,
					  EVENT_SOME_CORES | EVENT_KERNEL_ONLY};
	for (size_t i = 0; i < COUNT_OF(scopes); i++) {
		const char *rest = text;
		if (compile_sum(&(struct compiler){operands, expression, scopes[i]}, &rest))
			return true;
		expression_deinit(expression);
	}
	return false;
}

static double operate(char symbol, double left, double right)
{
	switch (symbol) {
	case '+':
		return left + right;
	case '-':
		return left - right;
	case '*':
		return left * right;
	default:
		return left / right;
	}
}

double expression_value(const struct expression *expression, const double *counts,
			double cpu_seconds)
{
	double stack[DEEPEST_STACK] = {0};
	size_t depth = 0;
	vec_for_each(step, &expression->steps) {
		if (step->type != STEP_OPERATOR) {
			stack[depth++] = step->type == STEP_NUMBER  ? step->number
					 : step->type == STEP_EVENT ? counts[step->event]
								    : cpu_seconds;
		} else if (depth > 1) {
			depth--;
			stack[depth - 1] = operate(step->symbol, stack[depth - 1], stack[depth]);
		}
	}
	return stack[0];
}

void expression_deinit(struct expression *expression)
{
	vec_deinit(&expression->steps);
}

void operands_deinit(struct operands *operands)
{
	vec_for_each(spelling, &operands->spellings)
		event_spelling_deinit(spelling);
	vec_deinit(&operands->spellings);
}
