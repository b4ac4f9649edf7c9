sources += files('bell.c', 'lock_queue.c', 'runtime_folder.c')
