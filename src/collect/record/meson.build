collector_sources += files(
  'address_space.c',
  'ledger.c',
  'modules.c',
  'moved_code.c',
  'recorder.c',
  'roots.c',
  'sample_queue.c',
  'schedule.c',
  'stacks.c',
  'stitcher.c',
  'tasks.c',
  'tasks_names.c',
)
