# Static, so that it needs nothing from the image; a sanitizer's runtime cannot be linked so.
supervisor = executable(
  'jobexec-init',
  'buffer.c',
  'link.c',
  'main.c',
  'memory.c',
  'process.c',
  'spawn.c',
  'tree.c',
  'workspace.c',
  include_directories: includes,
  c_args: ['-ffunction-sections'],
  link_args: ['-static', '-s', '-Wl,--gc-sections'],
  pie: false,
  override_options: ['b_sanitize=none', 'b_pie=false', 'b_coverage=false'],
)

# The form in which the engine's archive endpoint takes it.
supervisor_archive = custom_target(
  input: supervisor,
  output: 'supervisor.tar',
  command: [
    find_program('tar'), '--create', '--file=@OUTPUT@', '--format=ustar', '--blocking-factor=1',
    '--owner=0', '--group=0', '--mode=755', '--mtime=@0', '--directory=@OUTDIR@', '@PLAINNAME@',
  ],
)
