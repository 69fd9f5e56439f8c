collector_sources += files(
  'aarch64.c',
  'aarch64_rows.c',
  'calls.c',
  'cfi.c',
  'expression.c',
  'frame_pointer.c',
  'go_rows.c',
  'i386_rows.c',
  'step.c',
  'table.c',
  'walk.c',
  'x86.c',
)
