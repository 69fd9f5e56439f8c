#include "cli/gui_control.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "collect/job/commands.h"
#include "collect/job/liveness.h"
#include "store/trace/reader.h"

#include <fcntl.h>

bool is_collecting(const struct result_folder *folder)
{
	if (result_is_job(folder))
		return job_is_collecting(folder);
	scoped_fd int fd = result_file_open(folder, RESULT_TRACE, O_RDONLY);
	return fd >= 0 && trace_is_live(fd);
}

struct error *command_collection(const struct result_folder *folder, const char *name,
				 const char *label, char **answer)
{
	static const char *const names[] = {
		[CONTROL_PAUSE] = "pause",   [CONTROL_RESUME] = "resume", [CONTROL_MARK] = "mark",
		[CONTROL_STATUS] = "status", [CONTROL_STOP] = "stop",
	};
	if (label && strlen(label) > CONTROL_MOST_LABEL_BYTES)
		return error_with_hint(error_usage("the label is too long"), "use at most %d bytes",
				       CONTROL_MOST_LABEL_BYTES);
	if (!is_collecting(folder))
		return error_usage("no collection is running in %s", folder->path);
	for (size_t verb = CONTROL_PAUSE; verb < COUNT_OF(names); verb++) {
		if (strcmp(name, names[verb]) == 0)
			return result_is_job(folder)
				       ? job_send_command(folder, (enum control_verb)verb, label,
							  answer)
				       : control_send(folder->path, (enum control_verb)verb, label,
						      answer);
	}
	return error_usage("unknown command '%s'", name);
}
