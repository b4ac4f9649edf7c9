# Each fuzz_NAME.c here is a unit test that replays corpus/NAME. With -Dfuzz=true it is a libFuzzer
# program instead, and the target `fuzzers` builds them all.
# Meson has no globs, so a new file needs a reconfigure.
listing = run_command('find', '.', '-name', 'fuzz_*.c', '-printf', '%f\n', check: true)
target_args = ['-include', meson.current_source_dir() / 'target.h']

if get_option('fuzz')
  instrumented = static_library(
    'instrumented',
    sources,
    c_args: '-fsanitize=fuzzer-no-link',
    dependencies: core_dep.partial_dependency(compile_args: true, includes: true),
  )
  fuzzers = []
  foreach file : listing.stdout().split()
    fuzzers += executable(
      file.split('.')[0],
      file,
      c_args: target_args + '-fsanitize=fuzzer',
      link_args: '-fsanitize=fuzzer',
      link_with: instrumented,
      include_directories: includes,
      dependencies: libraries,
    )
  endforeach
  alias_target('fuzzers', fuzzers)
else
  foreach file : listing.stdout().split()
    name = file.split('.')[0]
    test(
      name,
      executable(name, file, 'replay.c', c_args: target_args, dependencies: [core_dep, cmocka]),
      args: meson.current_source_dir() / 'corpus' / name.substring(5),
      timeout: 120,
    )
  endforeach
endif
