base_profile = configuration_data()
base_profile.set_quoted('JX_BASE_PROFILE', ' '.join(import('fs').read('base.json').split()))
configure_file(output: 'base_profile.h', configuration: base_profile)

sources += files('capability.c', 'check.c', 'compile.c', 'profile.c', 'seccomp.c')
