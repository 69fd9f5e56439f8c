collector_sources += files(
  'jit.c',
  'jit_dump.c',
  'jit_file.c',
  'jit_map.c',
  'jit_pieces.c',
  'jit_process.c',
  'jit_rows.c',
  'jit_rules.c',
)
