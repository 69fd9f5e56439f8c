# Both ends of a connection have these.
wire_sources = files('plan_codec.c', 'streams.c', 'wire.c')
host_sources += wire_sources + files(
  'address.c',
  'arrival.c',
  'bootstrap.c',
  'fetch.c',
  'file_cache.c',
  'remote.c',
  'ssh.c',
  'ssh_hint.c',
)
