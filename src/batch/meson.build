sources += files(
  'batch.c',
  'describe.c',
  'file.c',
  'front_end.c',
  'keys.c',
  'model.c',
  'secrets.c',
  'shell.c',
)
