# The programs that the benchmarks run.
programs = ['calls', 'gaps', 'locking', 'many_samples', 'pausing', 'recursion', 'tasks', 'timed', 'unwind_bench']
foreach name : programs
  executable(name, name + '.c', dependencies: core)
endforeach

# With their own flags, whatever Kelvin's build type is.
plain = ['optimization=2', 'debug=true', 'b_sanitize=none']
executable(
  'wide',
  '../tests/workloads/wide.c',
  c_args: '-Wno-missing-prototypes',
  dependencies: dependency('threads'),
  override_options: plain,
)
executable(
  'throng',
  '../tests/workloads/throng.c',
  c_args: '-Wno-missing-prototypes',
  dependencies: dependency('threads'),
  override_options: plain,
)
executable(
  'comings',
  '../tests/workloads/comings.c',
  c_args: '-Wno-missing-prototypes',
  include_directories: include_directories('../include'),
  dependencies: [dependency('threads'), meson.get_compiler('c').find_library('dl', required: false)],
  override_options: plain,
)
shared_module(
  'count_sends',
  'count_sends.c',
  name_prefix: '',
  include_directories: includes,
  override_options: plain,
)
executable('drain_bench', 'drain_bench.c', dependencies: core, link_args: '-Wl,--wrap=crew_run')
