#include "finalize/loops_scan.h"

#include "base/file.h"
#include "base/macros.h"

#include <ctype.h>
#include <strings.h>

// A word or number, or one other character. Comments, literals and directives are left out.
struct token {
	const char *text;
	uint32_t size, line;
	bool starts_line;
};

struct lexer {
	const char *next, *end;
	uint32_t line, last_token_line;
};

// What has begun and not yet ended.
enum construct { BRACES, LOOP, IF, DO, DO_CONDITION };

struct open_construct {
	enum construct kind;
	uint32_t parentheses; // that are open directly inside it
	uint32_t statement;   // of a loop
};

struct statement {
	uint32_t first_line, last_line; // the last is 0 for what turns out to be no loop
};

struct scanner {
	struct lexer lexer;
	struct token token, ahead;
	VEC(struct open_construct) open;
	VEC(struct statement) statements; // by first line
};

bool can_scan_loops(const char *path)
{
	// The C++ library's headers have no extension.
	static const char *const extensions[] = {"",	 ".c",	 ".h",	 ".cc",	 ".cpp",
						 ".cxx", ".c++", ".hh",	 ".hpp", ".hxx",
						 ".tcc", ".inc", ".inl", ".ipp", ".rs"};
	const char *extension = strrchr(path_basename(path), '.') ?: "";
	for (size_t i = 0; i < COUNT_OF(extensions); i++) {
		if (strcasecmp(extension, extensions[i]) == 0)
			return true;
	}
	return false;
}

static bool lexer_at(const struct lexer *lexer, const char *text)
{
	size_t size = strlen(text);
	return (size_t)(lexer->end - lexer->next) >= size && memcmp(lexer->next, text, size) == 0;
}

static void advance(struct lexer *lexer)
{
	if (lexer->next < lexer->end)
		lexer->line += *lexer->next++ == '\n';
}

static void skip_past(struct lexer *lexer, size_t opening, const char *closing, bool escapes)
{
	lexer->next += opening;
	while (lexer->next < lexer->end &&
	       !(*lexer->next == *closing && lexer_at(lexer, closing))) {
		if (escapes && *lexer->next == '\\')
			lexer->next += 1 + lexer_at(lexer, "\\\r");
		advance(lexer);
	}
	for (; *closing; closing++)
		advance(lexer);
}

// A quote also marks a lifetime in Rust, and separates digits in C++.
static bool at_character_literal(const struct lexer *lexer)
{
	return lexer->end - lexer->next > 2 && (lexer->next[1] == '\\' || lexer->next[2] == '\'');
}

// Returns false at the start of a token.
static bool skip_something(struct lexer *lexer)
{
	char first = *lexer->next;
	if (first == ' ' || first == '\t' || first == '\n' || first == '\r')
		advance(lexer);
	else if (first == '/' && lexer_at(lexer, "/*"))
		skip_past(lexer, 2, "*/", false);
	else if (first == '#' || (first == '/' && lexer_at(lexer, "//")))
		skip_past(lexer, 1, "\n", first == '#');
	else if (first == '"')
		skip_past(lexer, 1, "\"", true);
	else if (first == '\'' && at_character_literal(lexer))
		skip_past(lexer, 1, "'", true);
	else
		return false;
	return true;
}

static bool is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_';
}

// Empty at the end.
static struct token next_token(struct lexer *lexer)
{
	while (lexer->next < lexer->end && skip_something(lexer))
		continue;
	struct token token = {lexer->next, 0, lexer->line, lexer->line != lexer->last_token_line};
	while (lexer->next < lexer->end && is_word_byte(*lexer->next))
		lexer->next++;
	if (lexer->next == token.text)
		advance(lexer);
	token.size = (uint32_t)(lexer->next - token.text);
	lexer->last_token_line = lexer->line;
	return token;
}

static bool is(struct token token, const char *text)
{
	return token.size == strlen(text) && memcmp(token.text, text, token.size) == 0;
}

static void step(struct scanner *scanner)
{
	scanner->token = scanner->ahead;
	scanner->ahead = next_token(&scanner->lexer);
}

static void begin(struct scanner *scanner, enum construct kind)
{
	struct open_construct construct = {kind};
	if (kind == LOOP || kind == DO)
		construct.statement = (uint32_t)vec_push(&scanner->statements,
							 (struct statement){scanner->token.line});
	vec_push(&scanner->open, construct);
}

static void close_innermost(struct scanner *scanner)
{
	struct open_construct construct = scanner->open.items[--scanner->open.count];
	if (construct.kind == LOOP || construct.kind == DO_CONDITION)
		scanner->statements.items[construct.statement].last_line = scanner->token.line;
}

// "while (0)" makes a block of "do", and no loop.
static void begin_do_condition(struct scanner *scanner)
{
	step(scanner);
	struct lexer further = scanner->lexer;
	struct token condition = next_token(&further);
	bool is_constant =
		(is(condition, "0") || is(condition, "false")) && is(next_token(&further), ")");
	vec_last(&scanner->open).kind = is_constant ? IF : DO_CONDITION;
}

// The statement that ends here also ends those of which it is the body.
static void end_statement(struct scanner *scanner)
{
	while (vec_last(&scanner->open).kind != BRACES && !vec_last(&scanner->open).parentheses) {
		enum construct kind = vec_last(&scanner->open).kind;
		if (kind == DO && is(scanner->ahead, "while")) {
			begin_do_condition(scanner);
			return;
		}
		close_innermost(scanner);
		if (kind == IF && is(scanner->ahead, "else"))
			return;
	}
}

// A brace in the first column ends a function, whatever #if has done to the count.
static void end_braces(struct scanner *scanner)
{
	bool ends_all = scanner->token.line > 1 && scanner->token.text[-1] == '\n';
	for (bool closed = false; scanner->open.count > 1 && (ends_all || !closed);) {
		closed = vec_last(&scanner->open).kind == BRACES;
		close_innermost(scanner);
	}
	end_statement(scanner);
}

static void take_token(struct scanner *scanner, struct source_line *line)
{
	struct token token = scanner->token;
	uint32_t *parentheses = &vec_last(&scanner->open).parentheses;
	if (is(token, "("))
		++*parentheses;
	else if (is(token, ")"))
		*parentheses -= *parentheses > 0;
	else if (is(token, ";"))
		end_statement(scanner);
	else if (is(token, "{"))
		begin(scanner, BRACES);
	else if (is(token, "}"))
		end_braces(scanner);
	else if (is(token, "for") || is(token, "while") ||
		 (is(token, "loop") && is(scanner->ahead, "{")))
		begin(scanner, LOOP);
	else if (is(token, "do"))
		begin(scanner, DO);
	else if (is(token, "if"))
		begin(scanner, IF);
	else if (token.starts_line && is(scanner->ahead, "(") && !is(token, "switch") &&
		 !is(token, "return"))
		line->starts_with_call = true;
}

static void mark_lines(const struct scanner *scanner, source_line_list *lines)
{
	scoped_vec VEC(struct statement) around = {0};
	size_t next = 0;
	for (uint32_t line = 1; line < lines->count; line++) {
		size_t first = next;
		while (next < scanner->statements.count &&
		       scanner->statements.items[next].first_line == line)
			vec_push(&around, scanner->statements.items[next++]);
		lines->items[line].starts_several = next - first > 1;
		while (around.count && vec_last(&around).last_line < line)
			around.count--;
		lines->items[line].loop_line = around.count ? vec_last(&around).first_line : 0;
	}
}

void scan_loops(struct bytes text, source_line_list *lines)
{
	const char *start = (const char *)text.data;
	struct scanner scanner = {{start, start + text.size, 1}};
	begin(&scanner, BRACES);
	step(&scanner);
	for (step(&scanner); scanner.token.size; step(&scanner)) {
		vec_resize(lines, scanner.token.line + 1);
		take_token(&scanner, &vec_last(lines));
	}
	mark_lines(&scanner, lines);
	vec_deinit(&scanner.open);
	vec_deinit(&scanner.statements);
}
