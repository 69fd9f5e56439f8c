collector_sources += files('final_calls.c', 'x86_fields.c', 'x86_moves.c')
host_sources += files(
  'aarch64.c',
  'aarch64_operation.c',
  'aarch64_table.c',
  'aarch64_text.c',
  'flow_graph.c',
  'isa.c',
  'listing.c',
  'loop_forest.c',
  'returns.c',
  'routes.c',
  'tables.c',
  'vectorization.c',
  'x86.c',
  'x86_forms.c',
  'x86_operation.c',
  'x86_table.c',
)
