sources += files('forms.c', 'mask.c', 'matcher.c', 'visible.c')
