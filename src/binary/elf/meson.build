collector_sources += files(
  'debug_frame.c',
  'eh_frame.c',
  'go_table.c',
  'image.c',
  'slots.c',
)
