sources += files('files.c', 'observer.c', 'pool.c', 'sandbox.c', 'scope.c', 'targets.c', 'travel.c')
