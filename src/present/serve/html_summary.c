#include "present/serve/html_summary.h"

#include "base/cleanup.h"
#include "present/serve/assets.h"
#include "present/serve/flame.h"
#include "present/serve/grid.h"

// Finer than a screen, since the page has no server to ask after a zoom.
enum { FLAME_PARTS = 5000 };
enum { MOST_SECTION_ITEMS = 50 };

static const char head[] =
	"<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	"script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
	"<title>Kelvin summary</title>\n";

// Without a '<', no name can end the element.
static void write_data(const json_t *data, FILE *out)
{
	scoped_free char *text = encode_document(data);
	fputs("<script id=\"data\" type=\"application/json\">", out);
	for (const char *next = text; *next; next++) {
		if (*next == '<')
			fputs("\\u003c", out);
		else
			putc(*next, out);
	}
	fputs("</script>\n", out);
}

static json_t *describe_filters(const struct filters *filters)
{
	json_t *texts = json_array();
	vec_for_each(filter, &filters->list) {
		scoped_free char *text = xasprintf("%s%s%s", filter->dimension->name,
						   filter->excludes ? "!=" : "=", filter->value);
		json_array_append_new(texts, encode_text(text));
	}
	if (!filters_limit_time(filters))
		return texts;
	scoped(buffer) struct buffer time = {0};
	buffer_printf(&time, "time=");
	value_append(&time, ns_value((double)filters->begin_ns));
	buffer_printf(&time, ":");
	if (filters->end_ns)
		value_append(&time, ns_value((double)filters->end_ns));
	json_array_append_new(texts, encode_text(buffer_text(&time)));
	return texts;
}

struct error *html_summary_write(const struct report_options *options,
				 const struct report_input *input, FILE *out)
{
	json_auto_t *data =
		json_pack("{sososos{}s{}}", "path", encode_text(input->path), "version",
			  json_string(KELVIN_VERSION), "filters",
			  describe_filters(&options->query.filters), "summary", "flame");
	json_t *summary = json_object_get(data, "summary");
	TRY(grid_make(*options, input, &(struct grid_wishes){MOST_SECTION_ITEMS}, summary));
	TRY(flame_make(*options, input, &(struct flame_wishes){.width = FLAME_PARTS},
		       json_object_get(data, "flame")));
	fprintf(out,
		"%s<style>%s</style>\n<body class=\"document\">\n"
		"<noscript>This page is drawn by a script of its own.</noscript>\n",
		head, viewer_css);
	write_data(data, out);
	fprintf(out, "<script>%s</script>\n</body>\n</html>\n", summary_page_js);
	TRY(report_flush(out));
	const json_t *warnings = json_object_get(summary, "warnings");
	for (size_t i = 0; i < json_array_size(warnings); i++)
		tell(options->listener, MESSAGE_WARNING, "%s",
		     json_string_value(json_array_get(warnings, i)));
	return NULL;
}
