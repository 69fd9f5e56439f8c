collector_sources += files(
  'aarch64.c',
  'aarch64_rows.c',
  'calls.c',
  'cfi.c',
  'chain.c',
  'expression.c',
  'frame_pointer.c',
  'go_rows.c',
  'guesses.c',
  'i386_rows.c',
  'red_zone.c',
  'sites.c',
  'step.c',
  'table.c',
  'walk.c',
  'x86.c',
  'x86_signal.c',
)
host_sources += files(
  'derive/callees.c',
  'derive/entries.c',
  'derive/exits.c',
  'derive/explorer.c',
  'derive/rows.c',
)
agent_substitutes += files('derive/none.c')
