# The grammar, the plan that a command line makes, and the messages. The agent has these too.
cli_common_sources = files(
  'common/arguments.c',
  'common/collect_plan.c',
  'common/collect_types.c',
  'common/lookup.c',
  'common/messages.c',
  'common/options.c',
  'common/parse.c',
  'common/values.c',
)

cli_sources = cli_common_sources + files(
  'collect.c',
  'command.c',
  'complete.c',
  'event_list.c',
  'finalize.c',
  'gui.c',
  'gui_browser.c',
  'help.c',
  'help_layout.c',
  'help_types.c',
  'import.c',
  'main.c',
  'overruled.c',
  'report.c',
  'report_options.c',
  'results.c',
  'self_check.c',
  'snapshot.c',
  'usage.c',
)

manual_sources = files('common/collect_types.c', 'common/options.c', 'manual.c', 'usage.c')
manual_template = files('kelvin.1.scd.in')

install_data(
  'completion.bash',
  rename: 'kelvin',
  install_dir: get_option('datadir') / 'bash-completion' / 'completions',
)
install_data(
  'completion.zsh',
  rename: '_kelvin',
  install_dir: get_option('datadir') / 'zsh' / 'site-functions',
)
