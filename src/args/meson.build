sources += files('args.c', 'secret.c')
