sources += files('call.c', 'client.c', 'duplex.c', 'lines.c', 'multi.c')
