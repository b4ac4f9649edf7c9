sources += files(
  'evaluate.c',
  'functions.c',
  'inspect.c',
  'json_text.c',
  'parse.c',
  'spelling.c',
  'template.c',
  'value.c',
)
