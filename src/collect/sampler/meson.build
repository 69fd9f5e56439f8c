collector_sources += files(
  'perf_counters.c',
  'perf_events.c',
  'perf_records.c',
  'perf_sampler.c',
  'polling.c',
  'proc_watch.c',
  'ptrace_sampler.c',
  'ptrace_stop.c',
  'signal_probe.c',
  'signal_sampler.c',
)
