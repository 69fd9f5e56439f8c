collector_sources += files(
  'control.c',
)
