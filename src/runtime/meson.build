# Hardening would call on libc. See libc.h.
in_target_args = ['-U_FORTIFY_SOURCE', '-fno-stack-protector', '-fno-lto']
if host_machine.cpu_family() == 'x86_64' and cc.has_argument('-mtls-dialect=gnu2')
  in_target_args += ['-mtls-dialect=gnu2', '-DHAS_TLS_DESCRIPTORS']
endif

# Code that runs inside targets. A sanitizer's runtime cannot follow it there.
in_target = {
  'include_directories': includes,
  'dependencies': declare_dependency(compile_args: in_target_args),
  'gnu_symbol_visibility': 'hidden',
  'override_options': ['b_sanitize=none', 'b_coverage=false'],
}

runtime_sources = files(
  'connect.c',
  'kernel.c',
  'libc.c',
  'records.c',
  'status.c',
  'strings.c',
  'symbols.c',
)
itt_sources = files('announce.c', 'itt_calls.c', 'itt_entry.c', 'itt_handles.c', 'lasting.c')

runtime = static_library('runtime', runtime_sources, pic: true, kwargs: in_target)

# For shared_library('kelvin-NAME', SOURCES, kwargs: target_library).
target_library = in_target + {
  'link_with': runtime,
  'link_args': ['-nostdlib', '-Wl,-z,nodelete', '-Wl,-z,now', '-lgcc'],
  'install': true,
  'install_dir': get_option('bindir') / '..' / 'lib' / 'kelvin',
}

itt_library = shared_library(
  'kelvin-itt',
  itt_sources,
  kwargs: target_library + {
    'include_directories': [includes, include_directories('../../include')],
  },
)
install_headers('../../include/kelvin.h')
