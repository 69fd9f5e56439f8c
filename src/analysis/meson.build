collector_sources += files('collections.c')

foreach name : analyses
  subdir(name)
endforeach
