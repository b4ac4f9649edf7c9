sources += files('host.c')
