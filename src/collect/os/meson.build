collector_sources += files(
  'container.c',
  'cpu_aarch64.c',
  'cpu_x86_64.c',
  'kernel_symbols.c',
  'live_memory.c',
  'lock_allowance.c',
  'platform.c',
  'procfs.c',
  'signals.c',
  'targets.c',
  'usable_cpus.c',
  'vdso.c',
)
