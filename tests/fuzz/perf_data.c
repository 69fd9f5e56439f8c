// The input is a perf.data, in its file or pipe form.
#include "base/cleanup.h"
#include "collect/import/import.h"
#include "reports.h"
#include "scratch.h"
#include "targets.h"

#include <fcntl.h>

enum { INPUTS_PER_FINALIZED = 4 };

void fuzz_perf_data(struct bytes input)
{
	scoped_fd int fd = memory_file(input);
	scratch_write(RESULT_TRACE, (struct bytes){0});
	int trace_fd = result_file_open(&scratch, RESULT_TRACE, O_WRONLY);
	if (fuzz_accepts(import_perf_data(&(struct import_plan){fd, scratch.fd}, trace_fd)) &&
	    fuzz_chooses(input, 0, INPUTS_PER_FINALIZED))
		read_scratch_trace(input);
}
