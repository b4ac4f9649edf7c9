sources += files(
  'evaluate.c',
  'functions.c',
  'inspect.c',
  'json_text.c',
  'parse.c',
  'template.c',
  'value.c',
)
