// What Kelvin can be asked to do.
#pragma once

#include "cli/common/arguments.h"

// It may set `*exit_code` to the program's. Any other action that returns no error exits with 0.
struct error *action_collect(const struct arguments *arguments, int *exit_code);

typedef struct error *action_function(const struct arguments *arguments);

action_function action_command;
action_function action_report;
action_function action_export;
action_function action_finalize;
action_function action_import;
action_function action_gui;
action_function action_self_check;
action_function action_event_list;
action_function action_help;
action_function action_version;
