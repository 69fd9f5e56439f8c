collector_sources += files(
  'event_probe.c',
  'perf_access.c',
  'perf_ring.c',
)
host_sources += files('perf_decode.c')
