#include "present/export/export.h"

#include "base/macros.h"
#include "base/text.h"

const struct exporter *const exporters[] = {&folded_exporter, &pprof_exporter, &perfetto_exporter,
					    &callgrind_exporter, NULL};

struct error *exporter_find(const char *name, const struct exporter **exporter)
{
	const char *names[COUNT_OF(exporters)];
	size_t count = 0;
	for (; (*exporter = exporters[count]); count++) {
		names[count] = (*exporter)->name;
		if (names_equal(name, names[count]))
			return NULL;
	}
	return error_unknown_name("export format", name, names, count);
}
