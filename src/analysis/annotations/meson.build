host_sources += files(
  'finalize.c',
  'present.c',
)
collector_sources += files(
  'collect/holding.c',
  'collect/names.c',
  'collect/service.c',
)
subdir('target')
