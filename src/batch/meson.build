sources += files('batch.c', 'describe.c', 'file.c', 'front_end.c', 'keys.c', 'secrets.c', 'shell.c')
