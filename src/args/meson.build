sources += files('args.c')
