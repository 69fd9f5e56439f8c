collector_sources += files(
  'carry.c',
  'codec.c',
  'format.c',
  'hidden_symbols.c',
  'segments.c',
  'standing.c',
  'writer.c',
)
host_sources += files(
  'compress.c',
  'reader.c',
  'snapshot.c',
)
