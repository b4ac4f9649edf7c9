sources += files(
  'files.c',
)
