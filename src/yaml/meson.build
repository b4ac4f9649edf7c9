sources += files('entries.c', 'node.c', 'number.c', 'parse.c', 'position.c', 'problems.c')
