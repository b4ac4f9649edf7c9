sources += files(
  'earlier.c',
  'file_list.c',
  'folders.c',
  'results.c',
  'returned.c',
  'small_git.c',
  'transfer.c',
  'wire.c',
)
