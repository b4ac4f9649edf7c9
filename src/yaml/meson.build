sources += files('node.c', 'number.c', 'parse.c', 'position.c', 'problems.c')
