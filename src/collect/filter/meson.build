# Old or mismatched tools fail in many ways, so all of the work is tried once.
skeleton = find_program(meson.project_source_root() / 'scripts' / 'bpf-skeleton')
trial = meson.current_build_dir() / 'trial.skel.h'
made = run_command(skeleton, files('hooks.bpf.c'), trial, check: false)
if made.returncode() == 0 and cc.compiles(
  '#include <errno.h>\n#include <string.h>\n#include "@0@"'.format(trial),
  name: 'BPF filter',
)
  collector_headers += custom_target(
    'hooks.skel.h',
    command: [skeleton, '@INPUT@', '@OUTPUT@'],
    input: 'hooks.bpf.c',
    output: 'hooks.skel.h',
    depfile: 'hooks.skel.h.d',
  )
  collector_sources += files('sifted_ring.c', 'target_filter.c')
  # Only so that it goes on compiling.
  static_library('no-filter', 'target_filter_none.c', include_directories: includes)
else
  warning(
    'Without clang, bpftool and libbpf 1.0\'s headers, Kelvin has no BPF filter, and hotspots slow',
    'a program as much for root as for others.', made.stderr(),
  )
  collector_sources += files('target_filter_none.c')
endif
