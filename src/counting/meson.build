sources += files(
  'code_map.c',
  'gaps.c',
  'module_names.c',
  'plan.c',
  'planner.c',
  'references.c',
  'service.c',
  'tally.c',
  'trampolines.c',
  'windows.c',
)
