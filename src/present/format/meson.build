host_sources += files(
  'csv.c',
  'fit.c',
  'json.c',
  'table.c',
  'text.c',
)
