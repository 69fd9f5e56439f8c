sources += files(
  'annotations.c',
  'doorway.c',
  'libraries.c',
  'link.c',
  'obstacles.c',
  'pool_reader.c',
  'service.c',
  'shared_file.c',
  'thread_ids.c',
  'timer_samples.c',
  'waits.c',
)
host_only_sources += files('services.c')
