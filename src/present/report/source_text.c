#include "present/report/source_text.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"

#include <sys/stat.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
enum { LARGEST_SOURCE_BYTES = 256 << 20, TAB_WIDTH = 4, LONGEST_GUESSED_TAIL = 50 };

void source_text_deinit(struct source_text *text)
{
	buffer_deinit(&text->content);
	vec_deinit(&text->lines);
	free(text->path);
	*text = (struct source_text){0};
}

// The hash dates from finalization. If the file was by then newer than the program, or was not
// found, only times are left to go by, and a checkout or a copy changes those too.
static enum source_match match_of(const struct profile *profile, const struct source_file *file,
				  const struct source_text *text)
{
	if (file->newer_than_build)
		return SOURCE_MAY_HAVE_CHANGED;
	if (file->content_hash)
		return file->content_hash ==
				       source_content_hash(text->content.data, text->content.size)
			       ? SOURCE_SAME
			       : SOURCE_CHANGED;
	struct stat status;
	uint64_t start_ns = info_number(profile, INFO_START_UNIX_NS);
	bool is_newer =
		start_ns && !stat(text->path, &status) && file_modified_ns(&status) > start_ns;
	return is_newer ? SOURCE_MAY_HAVE_CHANGED : SOURCE_SAME;
}

// Keeps the file at `path` if it is better than what `best` holds.
static void consider(const struct profile *profile, const struct source_file *file,
		     const char *path, struct source_text *best)
{
	if (best->match == SOURCE_SAME)
		return;
	scoped(source_text) struct source_text found = {.path = xstrdup(path)};
	scoped_error struct error *err = read_file(path, LARGEST_SOURCE_BYTES, &found.content);
	if (err)
		return;
	found.match = match_of(profile, file, &found);
	if (found.match <= best->match)
		return;
	source_text_deinit(best);
	*best = found;
	found = (struct source_text){0};
}

static void split_lines(struct source_text *text)
{
	char *next = buffer_text(&text->content), *end = next + text->content.size;
	if (strncmp(next, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		next += strlen(BYTE_ORDER_MARK);
	while (next < end) {
		// Compilers count a line at LF, at CRLF and at a lone CR.
		char *line_end = next;
		while (line_end < end && *line_end != '\n' && *line_end != '\r')
			line_end++;
		vec_push(&text->lines, next);
		next = line_end + (strncmp(line_end, "\r\n", 2) == 0 ? 2 : 1);
		*line_end = '\0';
	}
}

void source_text_find(const struct report_options *options, const struct profile *profile,
		      const struct source_file *file, struct source_text *text)
{
	for (size_t i = 0; i < options->source_dir_count; i++) {
		// The folder may stand for any folder of the path: the longest rest goes first.
		for (const char *rest = file->path; rest; rest = strchr(rest + 1, '/')) {
			scoped_free char *path =
				xasprintf("%s/%s", options->source_dirs[i], rest + (*rest == '/'));
			consider(profile, file, path, text);
			if (!*rest)
				break;
		}
	}
	consider(profile, file, file->path, text);
	split_lines(text);
}

const char *source_text_line(const struct source_text *text, uint32_t number, struct view *view)
{
	if (!number || number > text->lines.count)
		return "";
	scoped(buffer) struct buffer line = {0};
	for (const char *next = text->lines.items[number - 1]; *next; next++) {
		if (*next == '\t')
			buffer_printf(&line, "%*s", (int)(TAB_WIDTH - line.size % TAB_WIDTH), "");
		else
			buffer_append(&line, next, 1);
	}
	return intern_string(&view->strings, buffer_text(&line));
}

uint32_t source_text_function_end(const struct source_text *text, uint32_t first,
				  uint32_t last_known)
{
	if (!first || last_known > text->lines.count)
		return last_known;
	size_t indent = strspn(text->lines.items[first - 1], " \t");
	size_t last = MIN((size_t)last_known + LONGEST_GUESSED_TAIL, text->lines.count);
	for (uint32_t number = last_known; number <= last; number++) {
		const char *line = text->lines.items[number - 1];
		size_t blanks = strspn(line, " \t");
		bool closes = number == first ? strrchr(line, '}') != NULL
					      : line[blanks] && !strchr("{#", line[blanks]) &&
							blanks <= indent;
		if (closes)
			return number;
	}
	return last_known;
}
