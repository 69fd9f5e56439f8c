host_sources += files(
  'finalize.c',
)
collector_sources += files(
  'collect/planning.c',
  'collect/runs.c',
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
  'present/event_spelling.c',
  'present/event_sums.c',
  'present/expression.c',
  'present/formulas.c',
  'present/hw_events.c',
  'present/metric_columns.c',
  'present/next_analysis.c',
  'present/readings.c',
  'present/summary_events.c',
  'present/summary_metrics.c',
)
