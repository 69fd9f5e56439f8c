collector_sources += files(
  'jit.c',
  'jit_dump.c',
  'jit_file.c',
  'jit_map.c',
  'jit_process.c',
)
