sources += files(
  'attach.c',
  'create.c',
  'endpoint.c',
  'engine.c',
  'frames.c',
  'listing.c',
  'login.c',
  'pull.c',
  'pull_stream.c',
  'pull_view.c',
  'reference.c',
)
