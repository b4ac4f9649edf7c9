sources += files('host.c', 'host_sandbox.c')
