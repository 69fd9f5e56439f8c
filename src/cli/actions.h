// What Kelvin can be asked to do. An action that returns no error exits with `*exit_code`, which
// starts as 0.
#pragma once

#include "cli/common/arguments.h"

typedef struct error *action_function(const struct arguments *arguments, int *exit_code);

action_function action_collect;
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
