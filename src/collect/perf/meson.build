collector_sources += files(
  'event_probe.c',
  'perf_access.c',
  'perf_decode.c',
  'perf_ring.c',
)
