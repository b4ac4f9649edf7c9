# Each test_*.c here is one cmocka program. Meson has no globs, so a new file needs a reconfigure.
listing = run_command('find', '.', '-name', 'test_*.c', '-printf', '%f\n', check: true)
# The machine's own locks are left alone.
own = {'JOBEXEC_RUNTIME_DIR': meson.current_build_dir()}
foreach file : listing.stdout().split()
  name = file.split('.')[0]
  test(name, executable(name, file, dependencies: [core_dep, cmocka]), env: own, timeout: 120)
endforeach
