fuzz_sources = files(
  'binary.c',
  'jit.c',
  'patching.c',
  'perf_data.c',
  'reports.c',
  'result.c',
  'rings.c',
  'scratch.c',
  'script.c',
  'syntax.c',
  'targets.c',
  'text.c',
  'trace.c',
  'unwind.c',
  'wire.c',
)
# From an archive, the linker takes the command line's grammar and leaves its main.
fuzz_library = static_library(
  'fuzz',
  fuzz_sources,
  objects: kelvin.extract_objects(cli_sources),
  dependencies: core,
  build_by_default: false,
)
fuzzing = declare_dependency(link_with: fuzz_library, link_args: '-Wl,--wrap=column_checksum', dependencies: core)

test(
  'fuzz_seeds',
  executable('replay_test', 'replay_test.c', dependencies: [fuzzing, cmocka], build_by_default: false),
  args: meson.current_source_dir() / 'seeds',
)

# scripts/fuzz builds it, with clang.
executable(
  'fuzzer',
  ['libfuzzer.c', 'mutate.c'],
  dependencies: fuzzing,
  link_args: '-fsanitize=fuzzer',
  build_by_default: false,
)
