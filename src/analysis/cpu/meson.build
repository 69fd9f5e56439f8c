host_sources += files(
  'balance.c',
  'effort.c',
  'finalize.c',
  'parts.c',
  'present.c',
  'utilization.c',
)
collector_sources += files('collect/service.c')
