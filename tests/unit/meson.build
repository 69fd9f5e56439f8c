cmocka = dependency('cmocka', method: 'pkg-config', required: false, disabler: true)

# Each NAME_test.c is a cmocka program.
unit_tests = [
  'aarch64',
  'carry',
  'derived_rows',
  'elf_file',
  'flow_graph',
  'interval',
  'jit',
  'kernel_symbols',
  'ledger',
  'lookup',
  'loop_forest',
  'pace',
  'occupancy',
  'packets',
  'perf_decode',
  'plain_steps',
  'pmu',
  'pool_reader',
  'pause_log',
  'query',
  'reaping',
  'ring_drain',
  'sample_queue',
  'schedule',
  'stamps',
  'stitcher',
  'streams',
  'target_filter',
  'trace',
  'unwind_table',
  'x86_moves',
]

foreach name : unit_tests
  test(name, executable(name + '_test', name + '_test.c', dependencies: [core, cmocka], build_by_default: false))
endforeach
