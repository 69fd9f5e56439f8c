collector_sources += files(
  'capabilities.c',
  'collection.c',
  'descriptors.c',
  'flight.c',
  'launch.c',
  'pauses.c',
  'sampler_choice.c',
  'session.c',
  'session_commands.c',
  'suspension.c',
)
