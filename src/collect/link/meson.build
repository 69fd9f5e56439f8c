collector_sources += files(
  'alarm.c',
  'channel_server.c',
  'libraries.c',
  'link.c',
  'obstacles.c',
  'pool_reader.c',
  'shared_file.c',
  'thread_ids.c',
)
