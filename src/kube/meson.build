sources += files(
  'kube.c',
  'kube_api.c',
  'kubeconfig.c',
  'log_cursor.c',
  'pod_exec.c',
  'pod_log.c',
  'pod_watch.c',
)
