host_sources += files(
  'effort.c',
  'present.c',
)
collector_sources += files('collect/service.c')
