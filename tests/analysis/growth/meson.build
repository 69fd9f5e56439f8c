collector_sources += files('collect.c')
host_sources += files('finalize.c', 'present.c')
