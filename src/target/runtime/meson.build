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

shared_sources = files(
  'connect.c',
  'filters.c',
  'kernel.c',
  'libc.c',
  'records.c',
  'status.c',
  'strings.c',
  'symbols.c',
)
# Wrappers that every preloaded library has, to keep itself from harming the program.
guard_sources = files('children.c', 'confinement.c', 'preload_list.c', 'sanitizer.c')
runtime_sources = shared_sources + guard_sources

runtime = static_library('runtime', shared_sources, pic: true, kwargs: in_target)
guards = static_library('guards', guard_sources, c_args: '-O2', pic: true, kwargs: in_target)

# For shared_library('kelvin-NAME', SOURCES, kwargs: target_library).
target_library = in_target + {
  'link_with': runtime,
  'link_whole': guards,
  'link_args': [
    '-nostdlib', '-Wl,-z,nodelete', '-Wl,-z,now', '-lgcc',
    '-Wl,--version-script=' + meson.current_source_dir() / 'versions.map',
  ],
  'link_depends': files('versions.map'),
  'install': true,
  'install_dir': get_option('bindir') / '..' / 'lib' / 'kelvin',
}
