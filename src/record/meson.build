sources += files('keeper_link.c', 'record.c', 'state_folder.c')
