if host_machine.cpu_family() != 'x86_64'
  subdir_done()
endif

# It starts before every other library, so that their constructors' calls are counted too.
shared_library(
  'kelvin-counter',
  'count.c',
  'loader.c',
  'memory.c',
  'modules.c',
  'patch.c',
  'unwinding.c',
  kwargs: target_library + {'link_args': target_library['link_args'] + ['-Wl,-z,initfirst']},
)
