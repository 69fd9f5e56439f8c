collector_sources += files(
  'doorway.c',
  'libraries.c',
  'link.c',
  'obstacles.c',
  'pool_reader.c',
  'service.c',
  'shared_file.c',
  'thread_ids.c',
)
