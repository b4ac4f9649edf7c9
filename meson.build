project(
  'jobexec',
  'c',
  version: '0.2.0',
  meson_version: '>=0.61',
  default_options: [
    'c_std=c17',
    'warning_level=2',
    'werror=true',
    'buildtype=debugoptimized',
    'b_pie=true',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DJX_VERSION="@0@"'.format(meson.project_version()),
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_72',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_72',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wformat-security',
  '-Wvla',
  # Callbacks have fixed signatures, and tables leave their optional columns out.
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  language: 'c',
)

parser_archive = cc.find_library('http_parser', static: true, required: false)# Clang calls a variable unused if it exists only for its g_autoptr clean-up.
if cc.get_id() == 'clang'
  add_project_arguments('-Wno-unused-variable', language: 'c')
endif

libraries = [
  dependency('glib-2.0', version: '>=2.72', include_type: 'system'),
  dependency('jansson', version: '>=2.13'),
  dependency('yaml-0.1'),
  dependency('libseccomp'),
  cc.find_library('m'),
  cc.find_library('dl'),
  dependency('threads'),
  # It is small, and every host job may need it. So it is linked in, where there is an archive.
  cc.find_library('http_parser', has_headers: 'http_parser.h', static: parser_archive.found()),
  # Only their headers: they are loaded when first needed (src/base/library.h).
  dependency('libcurl', version: '>=7.81').partial_dependency(compile_args: true),
  dependency('libarchive', version: '>=3.6').partial_dependency(compile_args: true),
]
includes = include_directories('src')

subdir('cmd/supervisor')
subdir('src')
subdir('cmd/jobexec')
executable('simulate-queue', 'tests/bench/simulate_queue.c', dependencies: core_dep,
           build_by_default: get_option('tests'))
if get_option('tests')
  subdir('tests')
endif
