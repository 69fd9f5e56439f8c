agent_sources = cli_common_sources + wire_sources + agent_substitutes + files(
  '../analysis/events/pmu/catalog_none.c',
  '../store/result/access.c',
  '../store/result/folder.c',
  '../store/result/parts.c',
  '../store/result/rescue.c',
  'backlog.c',
  'congestion.c',
  'leftovers.c',
  'main.c',
  'relay.c',
  'serve.c',
  'standalone.c',
  'substitutes.c',
  'xxhash.c',
)
agent_dir = get_option('bindir') / '..' / 'lib' / 'kelvin'

# For executable(…, kwargs: native_agent).
native_agent = {
  'sources': agent_sources,
  'objects': core_library.extract_objects(collector_sources),
  'include_directories': includes,
  'dependencies': [dependency('threads'), dependency('libxxhash').partial_dependency(compile_args: true)],
  'link_args': (agent_is_static ? ['-static', '-s'] : []) + ['-lm', '-lrt'],
  'install': true,
  'install_dir': agent_dir,
}

cross_built = []
if host_machine.cpu_family() != 'aarch64'
  subdir('aarch64')
endif
