sources += files(
  'attempt.c',
  'cluster.c',
  'deadline.c',
  'manifest.c',
  'pending.c',
  'pod_spec.c',
  'pod_status.c',
  'refusals.c',
)
