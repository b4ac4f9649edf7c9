sources += files(
  'graph.c',
  'matrix.c',
  'preview.c',
  'resume.c',
  'runner.c',
  'scheduler.c',
  'task.c',
)
