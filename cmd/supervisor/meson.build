# Static, so that it needs nothing from the image; a sanitizer's runtime cannot be linked so.
supervisor = executable(
  'jobexec-init',
  'acl.c',
  'buffer.c',
  'files.c',
  'link.c',
  'main.c',
  'manifest.c',
  'memory.c',
  'mount.c',
  'owners.c',
  'pod.c',
  'pod_log.c',
  'process.c',
  'small_files.c',
  'spawn.c',
  'stop.c',
  'store.c',
  'tree.c',
  '../../src/session/resumable.c',
  '../../src/transfer/wire.c',
  include_directories: includes,
  c_args: ['-ffunction-sections'],
  # It must fit in a Kubernetes Secret. glob() needs these two only for "~", and they would bring in
  # 150 kB of name services.
  link_args: [
    '-static', '-s', '-Wl,--gc-sections',
    '-Wl,--undefined=abort,--defsym=__getlogin_r=abort,--defsym=__getpwnam_r=abort',
  ],
  pie: false,
  override_options: ['b_sanitize=none', 'b_pie=false', 'b_coverage=false'],
)

# The form in which the engine's archive endpoint takes it, with the empty file JX_STARTED_NAME.
supervisor_archive = custom_target(
  input: supervisor,
  output: 'supervisor.tar',
  command: [
    find_program('sh'), '-ec',
    '''cd "$1"; : >started; set -- --file="$2" --format=ustar -b1 --owner=0 --group=0 --mtime=@0
    tar --create "$@" --mode=755 jobexec-init; tar --append "$@" --mode=666 started'''.replace('\n', ';'),
    'sh', '@OUTDIR@', 'supervisor.tar',
  ],
)
