sources += files(
  'code_version.c',
  'graph.c',
  'matrix.c',
  'overview.c',
  'preview.c',
  'recording.c',
  'resume.c',
  'runner.c',
  'scheduler.c',
  'task.c',
)
