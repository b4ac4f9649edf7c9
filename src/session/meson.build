sources += files('resumable.c', 'supervisor.c', 'process.c', 'session.c', 'small_files.c', 'socket.c')

# The digest makes the file differ with each supervisor, for a compiler cache's sake.
sources += custom_target(
  input: ['embedded.c.in', supervisor_archive],
  output: 'embedded.c',
  command: [
    find_program('sh'), '-c', 'sed "s|ARCHIVE_PATH|$2|" "$1" && echo "// $(cksum <"$2")"',
    'sh', '@INPUT@',
  ],
  capture: true,
)
