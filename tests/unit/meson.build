# Each test_*.c here is one cmocka program. Meson has no globs, so a new file needs a reconfigure.
listing = run_command('find', '.', '-name', 'test_*.c', '-printf', '%f\n', check: true)
foreach file : listing.stdout().split()
  name = file.split('.')[0]
  test(name, executable(name, file, dependencies: [core_dep, cmocka]), timeout: 120)
endforeach
