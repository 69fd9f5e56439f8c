project(
  'kelvin',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'],
)

# The folders of src/analysis. Their sections and columns come in this order.
analyses = ['cpu', 'annotations', 'calls', 'waits', 'events']

# The lists in src/analysis expand this: ANALYSIS(cpu) ANALYSIS(waits) and so on.
analyses_flag = '-DANALYSES=ANALYSIS(' + ') ANALYSIS('.join(analyses) + ')'

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  analyses_flag,
  '-DKELVIN_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wformat=2',
    '-Wno-format-nonliteral',
    '-Wno-missing-field-initializers',
    '-Wvla',
  ),
  language: 'c',
)

libraries = [
  dependency('threads'),
  cc.find_library('m'),
  cc.find_library('dl'), # These two are part of libc from glibc 2.34 on.
  cc.find_library('rt'),
  dependency('libzstd'),
  dependency('libxxhash'),
  dependency('liblzma'),
  dependency('sqlite3'),
  dependency('jansson'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('libdeflate'),
  cc.find_library('iberty'),
  cc.find_library('Zydis'),
  dependency('capstone').partial_dependency(compile_args: true), # loaded on demand
]

# The agent has the collector's sources too, so they use no library but libc.
collector_sources = []
host_sources = []
agent_substitutes = [] # in place of host sources that the collector refers to
includes = include_directories('src')
foreach folder : [
  'base',
  'binary/elf', 'binary/unwind', 'binary/isa', 'binary/symbols',
  'target/runtime', 'target/timer',
  'collect/os', 'collect/perf', 'collect/record', 'collect/sampler', 'collect/link',
  'collect/control', 'collect/session', 'collect/import', 'collect/remote', 'collect/job',
  'store/trace', 'store/result',
  'finalize',
  'query',
  'present/report', 'present/format', 'present/export', 'present/serve',
  'analysis',
  'language/jit',
  'cli',
]
  subdir('src' / folder)
endforeach

core_library = static_library(
  'kelvin',
  collector_sources + host_sources,
  include_directories: includes,
  dependencies: libraries,
)
core = declare_dependency(
  link_with: core_library,
  include_directories: includes,
  dependencies: libraries,
)

kelvin = executable('kelvin', cli_sources, dependencies: core, install: true)

subdir('src/agent')
alias_target('agents', executable('kelvin-agent', kwargs: native_agent), cross_built)

manual_source = custom_target(
  command: executable('manual', manual_sources, dependencies: core),
  input: manual_template,
  output: 'kelvin.1.scd',
  feed: true,
  capture: true,
)
custom_target(
  command: find_program('scdoc'),
  input: manual_source,
  output: 'kelvin.1',
  feed: true,
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)

doc_dir = get_option('datadir') / 'doc' / 'kelvin'
install_data('README.md', 'CHANGELOG.md', 'LICENSE', install_dir: doc_dir)
install_subdir('docs', install_dir: doc_dir)

subdir('bench')
subdir('samples')
subdir('tests/unit')
subdir('tests/fuzz')
