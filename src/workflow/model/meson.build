sources += files(
  'action.c',
  'calls.c',
  'cron.c',
  'docker_lines.c',
  'events.c',
  'jobs.c',
  'references.c',
  'schema.c',
  'shell_words.c',
  'steps.c',
  'uses.c',
  'workflow.c',
)
