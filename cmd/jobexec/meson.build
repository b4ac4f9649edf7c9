# Meson has no globs, so a new file here needs a reconfigure.
listing = run_command('sh', '-c', 'ls *.c', check: true)
jobexec = executable('jobexec', listing.stdout().split(), dependencies: core_dep, install: true)

# The program writes its own manual page and completions, from its command and option tables.
pages = {
  'man': ['jobexec.1', get_option('mandir') / 'man1'],
  'bash-completion': ['jobexec.bash', get_option('datadir') / 'bash-completion/completions'],
  'zsh-completion': ['_jobexec', get_option('datadir') / 'zsh/site-functions'],
}
foreach topic, page : pages
  custom_target(
    topic,
    command: [jobexec, 'help', topic],
    capture: true,
    output: page[0],
    install: true,
    install_dir: page[1],
  )
endforeach

units = 'lib/systemd/system'
install_data('systemd/jobexec-proxy.socket', install_dir: units)
configure_file(
  input: 'systemd/jobexec-proxy.service.in',
  output: '@BASENAME@',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: units,
)
