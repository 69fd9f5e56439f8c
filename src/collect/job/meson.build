host_sources += files(
  'commands.c',
  'launcher.c',
  'liveness.c',
)
