host_sources += files(
  'csv.c',
  'fit.c',
  'json.c',
  'text.c',
)
