host_sources += files(
  'finalize.c',
)
host_sources += files(
  'present.c',
)
collector_sources += files(
  'collect/service.c',
)
subdir('target')
