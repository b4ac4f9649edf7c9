sources += files(
  'graph.c',
  'matrix.c',
  'preview.c',
  'recording.c',
  'resume.c',
  'runner.c',
  'scheduler.c',
  'task.c',
)
