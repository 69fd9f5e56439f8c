bpf_clang = find_program('clang', required: false)
bpftool = find_program('bpftool', dirs: ['/usr/sbin', '/sbin'], required: false, version: '>=5.17')
has_filter = (
  bpf_clang.found() and bpftool.found()
  and cc.has_header_symbol('bpf/skel_internal.h', 'skel_prep_map_data', prefix: '#include <errno.h>\n#include <string.h>')
)
if has_filter
  # Debian keeps the kernel's asm/ headers in a folder for each CPU. The hooks suit every CPU.
  multiarch = run_command(bpf_clang, '-print-multiarch', check: false).stdout().strip()
  hooks = custom_target(
    'hooks.bpf.o',
    command: [
      bpf_clang, '-target', 'bpf', '-std=gnu11', '-O2', '-g', '-Wall',
      '-I' + meson.project_source_root() / 'src', '-idirafter', '/usr/include' / multiarch,
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
    ],
    input: 'hooks.bpf.c',
    output: 'hooks.bpf.o',
    depfile: 'hooks.bpf.d',
  )
  collector_headers += custom_target(
    'hooks.skel.h',
    command: [bpftool, 'gen', 'skeleton', '--use-loader', '@INPUT@', 'name', 'hooks'],
    input: hooks,
    output: 'hooks.skel.h',
    capture: true,
  )
  collector_sources += files('sifted_ring.c', 'target_filter.c')
else
  warning('Without clang, bpftool and libbpf\'s headers there is no BPF filter, and hotspots cost more as root.')
  collector_sources += files('target_filter_none.c')
endif
