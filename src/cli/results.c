#include "cli/results.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/common/messages.h"

#include <fcntl.h>

char *result_pattern_for(const struct arguments *arguments, const char *name)
{
	const char *parent = argument_text(arguments, OPTION_USER_DATA_DIR);
	return parent && *name != '/' ? xasprintf("%s/%s", parent, name) : xstrdup(name);
}

char *new_result_pattern(const struct arguments *arguments)
{
	return result_pattern_for(arguments,
				  argument_text(arguments, OPTION_RESULT_DIR) ?: "r@@@{at}");
}

size_t count_results(const struct arguments *arguments)
{
	return argument_list(arguments, OPTION_RESULT_DIR).count ?: 1;
}

struct error *open_named_result(const struct arguments *arguments, size_t position,
				struct result_folder *folder)
{
	struct words paths = argument_list(arguments, OPTION_RESULT_DIR);
	TRY(result_folder_open(paths.count ? paths.items[position] : NULL,
			       argument_text(arguments, OPTION_USER_DATA_DIR), folder));
	if (!paths.count)
		say(MESSAGE_INFO, "Using the newest result, %s", folder->path);
	return NULL;
}

struct finalize_options finalizing_of(const struct arguments *arguments)
{
	struct words search_dirs = argument_list(arguments, OPTION_SEARCH_DIR);
	return (struct finalize_options){
		search_dirs.items, search_dirs.count,
		.fast = argument_choice(arguments, OPTION_FINALIZATION_MODE) == FINALIZATION_FAST,
		.keeps_all_code = argument_choice(arguments, OPTION_FINALIZATION_MODE) ==
				  FINALIZATION_ARCHIVE,
		.listener = &messages_listener};
}

void log_into_result(const struct result_folder *folder)
{
	int log_fd = result_file_open(folder, RESULT_LOG, O_RDWR | O_CREAT | O_EXCL | O_APPEND);
	if (log_fd >= 0)
		messages_log_to(log_fd);
}

struct error *rescue_if_removed(const struct rescue *rescue, struct result_folder *folder,
				struct result_folder *job, struct job_member member)
{
	if (!rescue_is_needed(rescue, folder))
		return NULL;
	struct error *err =
		job ? rescue_part(rescue, member, job, folder) : rescue_result(rescue, folder);
	if (err)
		return error_with_hint(
			error_with_prefix(err,
					  "the result was removed while it was being made, and "
					  "cannot be put back"),
			"name a folder that stays, with -r DIR");
	log_into_result(folder);
	say(MESSAGE_WARNING,
	    "the result was removed while it was being made; all of it is now in %s", folder->path);
	return NULL;
}

void say_how_to_finalize(const struct result_folder *folder, const char *work)
{
	scoped_free char *quoted = shell_quote(folder->path);
	say(MESSAGE_INFO, "The first report will %s, as will: kelvin -finalize -r %s", work,
	    quoted);
}
