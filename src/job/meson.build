sources += files('execution.c', 'job.c', 'verdict.c')
