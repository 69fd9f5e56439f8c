# The agent and its libraries for Arm targets, if Debian's cross compiler is there. Meson builds
# for one machine at a time, so this calls the compiler itself. `ninja agents` builds them.
cross_gcc = find_program('aarch64-linux-gnu-gcc', required: false)
if cross_gcc.found()
  cross_flags = [
    '-std=gnu11', '-O2', '-Wall', '-Werror=implicit-function-declaration', '-D_GNU_SOURCE',
    analyses_flag,
    '-DKELVIN_VERSION="@0@"'.format(meson.project_version()),
    '-ffile-prefix-map=' + meson.project_source_root() + '/=',
    '-I' + meson.project_source_root() / 'src',
    '-I' + meson.project_build_root() / 'src',
    '-I' + meson.project_source_root() / 'include',
    # dwarf.h, xxhash.h and bpf/ are the same on every architecture, and need no library.
    '-idirafter', '/usr/include',
    '-fPIC', '-fvisibility=hidden', '-ffunction-sections', '-fdata-sections',
  ]
  cross_compile = generator(
    cross_gcc,
    arguments: cross_flags + ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
    output: '@BASENAME@.o',
    depfile: '@BASENAME@.d',
    depends: collector_headers,
  )
  shared = ['-shared'] + target_library['link_args']
  foreach name, recipe : {
    'kelvin-agent': [agent_sources + collector_sources, ['-static', '-pthread', '-lm']],
    'libkelvin-interpose.so': [runtime_sources + interpose_sources, shared],
    'libkelvin-itt.so': [runtime_sources + itt_sources, shared],
    'libkelvin-timer.so': [runtime_sources + timer_sources, shared],
  }
    cross_built += custom_target(
      'aarch64-' + name,
      input: cross_compile.process(recipe[0], preserve_path_from: meson.project_source_root()),
      output: name,
      command: [cross_gcc, '@INPUT@', '-o', '@OUTPUT@', '-Wl,--gc-sections', recipe[1]],
      build_by_default: false,
      install: true,
      install_dir: agent_dir / 'aarch64',
    )
  endforeach
endif
