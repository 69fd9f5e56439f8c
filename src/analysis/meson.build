collector_sources += files('collections.c')
host_sources += files('finalizations.c')

foreach name : analyses
  subdir(name)
endforeach
host_sources += files('presentations.c')
