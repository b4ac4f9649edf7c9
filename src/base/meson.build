sources += files(
  'error.c',
  'files.c',
  'json.c',
  'loop.c',
  'owner.c',
  'program.c',
  'sink.c',
  'terminal.c',
  'text.c',
  'units.c',
)
