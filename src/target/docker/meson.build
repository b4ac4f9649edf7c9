sources += files(
  'build.c',
  'card_holders.c',
  'dockerignore.c',
  'files.c',
  'labels.c',
)
