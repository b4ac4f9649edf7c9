# docs/architecture.md says which folder may include which.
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
subdir('transfer')
subdir('seccomp')
subdir('cards')
subdir('record')
subdir('ssh')
subdir('spec')
subdir('sandbox')
subdir('target/host')
subdir('target/docker')
subdir('target/kube')
subdir('job')
subdir('report')
subdir('plan')
subdir('batch')
subdir('workflow/model')
subdir('workflow/builtin')
subdir('workflow/steps')
subdir('workflow/run')
subdir('proxy')
subdir('keeper')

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
