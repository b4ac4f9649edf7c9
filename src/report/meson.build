sources += files(
  'display.c',
  'folder.c',
  'html.c',
  'lines.c',
  'live_view.c',
  'outcome.c',
  'report.c',
  'strip_ansi.c',
  'style.c',
  'table.c',
)
