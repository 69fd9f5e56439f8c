host_sources += files(
  'drawing.c',
  'encode.c',
  'flame.c',
  'grid.c',
  'html_summary.c',
  'http.c',
  'report_routes.c',
  'routes.c',
  'row_id.c',
  'shown_result.c',
  'timeline.c',
  'track_list.c',
  'tracks.c',
  'trees.c',
)

viewer = meson.project_source_root() / 'viewer'
viewer_sources = []
foreach name : [
  'answers.ts', 'api.ts', 'app.ts', 'call_graph_view.ts', 'dom.ts', 'filter_bar.ts', 'flame.ts',
  'flame_view.ts', 'format.ts', 'grid.ts', 'grid_layout.ts', 'grid_views.ts', 'help.ts', 'live_controls.ts',
  'source_view.ts', 'splitter.ts', 'state.ts', 'summary.ts', 'summary_page.ts', 'summary_view.ts',
  'surface.ts', 'theme.ts', 'timeline.ts', 'timeline_hits.ts', 'timeline_paint.ts',
  'timeline_rows.ts', 'toolbar.ts', 'tooltip.ts', 'view.ts', 'base.css', 'grid.css', 'summary.css',
  'timeline.css', 'viewer.css',
]
  viewer_sources += files(viewer / name)
endforeach

assets = {'viewer_html': files(viewer / 'index.html')}
foreach name, entry : {
  'viewer_js': 'app.ts',
  'viewer_css': 'viewer.css',
  'summary_page_js': 'summary_page.ts',
}
  assets += {
    name: custom_target(
      name,
      command: [esbuild, '@INPUT@', '--bundle', '--minify', '--log-level=warning'],
      input: viewer / entry,
      output: name,
      capture: true,
      depend_files: viewer_sources,
    ),
  }
endforeach

foreach name, asset : assets
  host_sources += custom_target(
    name + '.c',
    command: [meson.project_source_root() / 'scripts/embed', name, '@INPUT@'],
    input: asset,
    output: name + '.c',
    capture: true,
  )
endforeach
