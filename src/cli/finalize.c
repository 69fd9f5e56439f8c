#include "finalize/finalize.h"

#include "base/cleanup.h"
#include "cli/actions.h"
#include "cli/common/messages.h"
#include "cli/results.h"

struct error *action_finalize(const struct arguments *arguments)
{
	scoped(result_folder) struct result_folder folder = RESULT_FOLDER_INIT;
	TRY(result_folder_open(argument_text(arguments, OPTION_RESULT_DIR),
			       argument_text(arguments, OPTION_USER_DATA_DIR), &folder));
	struct finalize_options options = finalizing_of(arguments);
	options.must_store = true;
	scoped(profile) struct profile profile = {0};
	TRY(finalize_result(&folder, &options, &profile));
	const char *partial = profile_info(&profile, INFO_PARTIAL);
	if (partial)
		say(MESSAGE_WARNING, "the result is partial: %s", partial);
	say(MESSAGE_INFO, "Finalized %s.", folder.path);
	return NULL;
}
