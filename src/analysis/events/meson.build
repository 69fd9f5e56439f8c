collector_sources += files(
  'collect.c',
  'pmu/common.c',
  'pmu/encode.c',
  'pmu/list.c',
  'pmu/machine.c',
  'pmu/models.c',
  'pmu/plan_analysis.c',
  'pmu/plan_events.c',
  'pmu/precision.c',
  'pmu/request.c',
  'pmu/sysfs.c',
  'pmu/unknown.c',
)
host_sources += files(
  'pmu/catalog_libpfm.c',
)
