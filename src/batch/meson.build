sources += files(
  'batch.c',
  'builder.c',
  'command.c',
  'describe.c',
  'file.c',
  'front_end.c',
  'keys.c',
  'model.c',
  'outputs.c',
  'secrets.c',
  'shell.c',
)
