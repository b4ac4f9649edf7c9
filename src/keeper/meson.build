sources += files('all_targets.c', 'keeper.c')
