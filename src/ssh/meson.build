sources += files('ssh.c', 'unfetched.c')
