sources += files(
  'common.c',
  'encode.c',
  'list.c',
  'machine.c',
  'models.c',
  'plan_analysis.c',
  'plan_events.c',
  'precision.c',
  'request.c',
  'sysfs.c',
  'unknown.c',
)
host_only_sources += files('catalog_libpfm.c')
