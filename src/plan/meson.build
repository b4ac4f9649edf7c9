sources += files('graph.c', 'matrix.c', 'scheduler.c')
