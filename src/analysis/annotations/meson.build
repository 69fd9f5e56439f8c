collector_sources += files(
  'collect/service.c',
)
subdir('target')
