timer_sources = files('handler.c', 'stack_copy.c', 'thread_timer.c', 'threads.c', 'unloading.c')

# Optimized in every build, since a thread's start routine must be reached by a jump.
shared_library('kelvin-timer', timer_sources, c_args: ['-O2'], kwargs: target_library)
