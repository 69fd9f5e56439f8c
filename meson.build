project(
  'kelvin',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.58',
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
    '-Wno-unterminated-string-initialization',
    '-Wvla',
  ),
  language: 'c',
)

# Each lack is noted, so that one message can name them all.
lacking = []
libraries = [
  dependency('threads'),
  cc.find_library('m'),
  cc.find_library('dl'), # These two are part of libc from glibc 2.34 on.
  cc.find_library('rt'),
]
loaded_on_demand = ['capstone', 'libmicrohttpd']
foreach name : ['libzstd', 'libxxhash', 'liblzma', 'sqlite3', 'jansson', 'libelf', 'libdw'] + loaded_on_demand
  found = dependency(name, method: 'pkg-config', required: false)
  lacking += found.found() ? [] : name
  libraries += name in loaded_on_demand ? found.partial_dependency(compile_args: true) : found
endforeach
# Not every system describes these to pkg-config.
foreach name : ['deflate', 'iberty', 'Zydis']
  libraries += cc.find_library(name, required: false)
  lacking += libraries[-1].found() ? [] : 'lib' + name
endforeach
foreach name, sign : {
  'Zydis 4': ['Zydis/Zydis.h', 'ZydisDecoderDecodeFull'],
  'libdebuginfod': ['elfutils/debuginfod.h', 'DEBUGINFOD_SONAME'],
  'libpfm4': ['perfmon/pfmlib_perf_event.h', 'pfm_initialize'],
}
  lacking += cc.has_header_symbol(sign[0], sign[1], dependencies: libraries) ? [] : name
endforeach
# A sanitizer's runtime cannot be linked statically.
agent_is_static = get_option('b_sanitize') == 'none'
if agent_is_static and not cc.links('int main(void) { return 0; }', args: '-static', name: 'Static libc')
  lacking += 'static glibc'
endif
esbuild = find_program('esbuild', required: false)
lacking += esbuild.found() ? [] : 'esbuild'
if lacking.length() > 0
  error('Kelvin needs ' + ', '.join(lacking) + '. docs/install.md says where to get each.')
endif

# RHEL 8's libiberty has no demangler for Rust's symbols.
if not cc.has_function('rust_demangle_callback', dependencies: libraries)
  add_project_arguments('-DLACKS_RUST_DEMANGLER', language: 'c')
endif

# The agent has the collector's sources too, so they use no library but libc.
collector_sources = []
collector_headers = [] # those that the build generates
host_sources = []
agent_substitutes = [] # in place of host sources that the collector refers to
includes = include_directories('src')
foreach folder : [
  'base',
  'binary/elf', 'binary/unwind', 'binary/isa', 'binary/symbols',
  'target/runtime', 'target/timer',
  'collect/os', 'collect/perf', 'collect/filter', 'collect/record', 'collect/sampler',
  'collect/link', 'collect/control', 'collect/session', 'collect/import', 'collect/remote',
  'collect/job',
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
  collector_headers,
  include_directories: includes,
  dependencies: libraries,
)
core = declare_dependency(
  link_with: core_library,
  include_directories: includes,
  dependencies: libraries,
)

kelvin = executable(
  'kelvin',
  cli_sources,
  dependencies: core,
  install: true,
  install_rpath: meson.get_external_property('bundled_libraries', ''), # from scripts/portable-kit
)

subdir('src/agent')
alias_target('agents', executable('kelvin-agent', kwargs: native_agent), cross_built)

scdoc = find_program('scdoc', required: false, disabler: true)
with_input = ['sh', '-c', '"$0" <"$1"']
manual_source = custom_target(
  'kelvin.1.scd',
  command: [with_input, executable('manual', manual_sources, dependencies: core), '@INPUT@'],
  input: manual_template,
  output: 'kelvin.1.scd',
  capture: true,
)
custom_target(
  'kelvin.1',
  command: [with_input, scdoc, '@INPUT@'],
  input: manual_source,
  output: 'kelvin.1',
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)
if not scdoc.found()
  warning('Without scdoc there is no manual page. `kelvin -help` lists the same options.')
endif

doc_dir = get_option('datadir') / 'doc' / 'kelvin'
install_data('README.md', 'CHANGELOG.md', 'LICENSE', install_dir: doc_dir)
install_subdir('docs', install_dir: doc_dir)

subdir('bench')
subdir('samples')
subdir('tests/unit')
subdir('tests/fuzz')
