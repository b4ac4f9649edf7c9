# In import order: a folder includes only from the folders above it in this list.
sources = []
subdir('base')
subdir('lockqueue')
subdir('args')
subdir('http')
subdir('yaml')
subdir('expr')
subdir('mask')
subdir('docker')
subdir('kube')
subdir('session')
subdir('seccomp')
subdir('cards')
subdir('spec')
subdir('sandbox')
subdir('target/docker')
subdir('job')
subdir('target/kube')
subdir('report')
subdir('plan')
subdir('batch')
subdir('workflow/model')
subdir('workflow/builtin')
subdir('workflow/steps')
subdir('workflow/run')

core = static_library(
  'core',
  sources,
  include_directories: includes,
  dependencies: libraries,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
core_dep = declare_dependency(link_with: core, include_directories: includes, dependencies: libraries)

subdir('api')
