host_sources += files(
  'finalize/blame.c',
  'finalize/concurrency.c',
  'finalize/episodes.c',
  'finalize/holders.c',
  'finalize/off_cpu.c',
  'finalize/regions.c',
  'finalize/wakes.c',
  'present/findings.c',
  'present/findings_waits.c',
  'present/holdups.c',
  'present/present.c',
)
collector_sources += files(
  'collect/keep.c',
  'collect/off_cpu.c',
  'collect/run_queue.c',
  'collect/service.c',
  'collect/sync_objects.c',
  'collect/system_calls.c',
  'collect/wait_limits.c',
  'collect/wait_peek.c',
  'collect/wait_stacks.c',
  'collect/wait_switch.c',
  'collect/waits.c',
)
host_sources += files(
  'streams.c',
)
subdir('target')
