sources += files('roster.c', 'watch.c')
