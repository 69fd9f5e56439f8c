collector_sources += files('collections.c')

foreach name : analyses
  subdir(name)
endforeach
host_sources += files('presentations.c')
