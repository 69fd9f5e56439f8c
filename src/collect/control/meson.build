collector_sources += files(
  'control.c',
  'loan.c',
)
