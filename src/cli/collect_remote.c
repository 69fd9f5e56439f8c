#include "cli/collect_remote.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/common/collect_plan.h"
#include "cli/common/messages.h"
#include "collect/remote/ssh_hint.h"

struct error *remote_plan_of(const struct arguments *arguments, struct remote_address *address,
			     struct remote_plan *plan)
{
	TRY(remote_address_parse(argument_text(arguments, OPTION_TARGET_SYSTEM), address));
	if (counts_calls(arguments))
		return error_with_hint(
			error_usage("calls cannot be counted with -target-system"),
			"leave out the knobs that ask for call counts, or install Kelvin on %s and "
			"collect there",
			address->destination);
	struct words search_dirs = argument_list(arguments, OPTION_SEARCH_DIR);
	*plan = (struct remote_plan){
		.address = address,
		.tmp_dir = argument_text(arguments, OPTION_TARGET_TMP_DIR),
		.program = arguments->program,
		.target = {argument_integer(arguments, OPTION_TARGET_PID),
			   argument_text(arguments, OPTION_TARGET_PROCESS)},
		.search_dirs = search_dirs.items,
		.search_dir_count = search_dirs.count,
		.listener = &messages_listener,
	};
	return NULL;
}

void warn_if_meant_remotely(const struct arguments *arguments)
{
	scoped_free char *hint = ssh_hint_for(arguments->program);
	if (!hint)
		return;
	const char *name = arguments->type->name,
		   *events = argument_text(arguments, KNOB_EVENT_CONFIG);
	scoped_free char *quoted = events ? shell_quote(events) : NULL;
	say(MESSAGE_WARNING,
	    "this profiles ssh, and not the program on the other machine; for that, run: kelvin "
	    "-collect%s %s%s%s %s",
	    starts_with(name, "runs") ? "-with" : "", name, events ? " -knob event-config=" : "",
	    events ? quoted : "", hint);
}
