sources += files('batch.c', 'describe.c', 'file.c', 'keys.c', 'run.c')
