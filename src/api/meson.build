public_includes = include_directories('../../include')
libjobexec = shared_library(
  'jobexec',
  'jobexec.c',
  include_directories: public_includes,
  dependencies: core_dep,
  c_args: '-DJX_INSTALLED_PROGRAM="@0@"'.format(get_option('prefix') / get_option('bindir') / 'jobexec'),
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  link_depends: 'exports.map',
  version: meson.project_version(),
  install: true,
)
libjobexec_dep = declare_dependency(link_with: libjobexec, include_directories: public_includes)

install_headers('../../include/jobexec/jobexec.h', subdir: 'jobexec')
# Given as flags, the library's own dependencies stay out of the file: a user needs none of their
# development packages.
import('pkgconfig').generate(
  name: 'jobexec',
  description: 'Runs container jobs on accelerator machines',
  version: meson.project_version(),
  libraries: ['-L${libdir}', '-ljobexec'],
  subdirs: ['.', 'jobexec'],
)

executable('run_job', '../../examples/library/run_job.c', dependencies: libjobexec_dep)
