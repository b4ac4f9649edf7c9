sources += files(
  'finish.c',
  'mounts.c',
  'network.c',
  'options.c',
  'process.c',
  'resources.c',
  'secret_file.c',
  'security.c',
  'spec.c',
  'values.c',
  'variables.c',
  'workspace.c',
)
