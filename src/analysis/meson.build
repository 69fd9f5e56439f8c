foreach name : analyses
  subdir(name)
endforeach
