host_sources += files(
  'collect/code_map.c',
  'collect/gaps.c',
  'collect/module_names.c',
  'collect/plan.c',
  'collect/planner.c',
  'collect/references.c',
  'collect/service.c',
  'collect/stand_ins.c',
  'collect/tally.c',
  'collect/trampolines.c',
  'collect/windows.c',
  'finalize.c',
  'present.c',
)
agent_substitutes += files('collect/unavailable.c')
subdir('target')
