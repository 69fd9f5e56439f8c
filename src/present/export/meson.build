host_sources += files(
  'callgrind.c',
  'code_lines.c',
  'export.c',
  'flame_chart.c',
  'folded.c',
  'perfetto.c',
  'pprof.c',
  'trace_events.c',
)
