sources += files('folders.c', 'listing.c', 'results.c', 'small_git.c', 'transfer.c', 'wire.c')
