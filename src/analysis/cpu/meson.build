collector_sources += files('collect/service.c')
