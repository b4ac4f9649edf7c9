sources += files('batch.c', 'file.c', 'keys.c', 'run.c')
