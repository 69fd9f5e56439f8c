collector_sources += files(
  'codec.c',
  'format.c',
  'writer.c',
)
host_sources += files(
  'compress.c',
  'reader.c',
)
