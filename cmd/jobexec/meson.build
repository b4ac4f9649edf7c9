# Meson has no globs, so a new file here needs a reconfigure.
listing = run_command('sh', '-c', 'ls *.c', check: true)
jobexec = executable('jobexec', listing.stdout().split(), dependencies: core_dep, install: true)
