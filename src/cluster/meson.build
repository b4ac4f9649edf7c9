sources += files(
  'api.c',
  'attempt.c',
  'cluster.c',
  'deadline.c',
  'kubeconfig.c',
  'log.c',
  'log_cursor.c',
  'manifest.c',
  'pending.c',
  'pod.c',
  'refusals.c',
  'watch.c',
)
