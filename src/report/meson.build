sources += files(
  'display.c',
  'folder.c',
  'html.c',
  'journal.c',
  'lines.c',
  'live_view.c',
  'logs.c',
  'outcome.c',
  'report.c',
  'strip_ansi.c',
  'style.c',
  'table.c',
)
