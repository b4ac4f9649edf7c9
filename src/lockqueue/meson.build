sources += files('lock_queue.c')
