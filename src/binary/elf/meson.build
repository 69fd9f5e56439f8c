collector_sources += files(
  'eh_frame.c',
  'go_table.c',
  'image.c',
)
