itt_sources = files(
  'announce.c',
  'itt_calls.c',
  'itt_entry.c',
  'itt_handles.c',
  'lasting.c',
  'wake.c',
)

shared_library(
  'kelvin-itt',
  itt_sources,
  kwargs: target_library + {
    'include_directories': [includes, include_directories('../../../../include')],
    'link_whole': [],
  },
)
install_headers('../../../../include/kelvin.h')
