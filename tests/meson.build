cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  warning('The unit tests are left out: they need cmocka.')
  subdir_done()
endif

subdir('unit')
subdir('fuzz')
