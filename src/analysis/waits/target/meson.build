interpose_sources = files(
  'blocking.c',
  'creators.c',
  'gomp.c',
  'locks.c',
  'next.c',
  'ompt.c',
  'regions.c',
  'send.c',
)

# Without debug information, a stack shows each wrapper as one frame under libc's name for it.
shared_library(
  'kelvin-interpose',
  interpose_sources,
  c_args: ['-g0', '-O2', '-fno-plt'],
  kwargs: target_library,
)
