collector_sources += files(
  'alloc.c',
  'buffer.c',
  'error.c',
  'file.c',
  'intern.c',
  'lack.c',
  'listener.c',
  'map.c',
  'option_value.c',
  'sort.c',
  'text.c',
  'workers.c',
)
