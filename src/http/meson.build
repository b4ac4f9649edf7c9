sources += files(
  'call.c',
  'duplex.c',
  'json_lines.c',
  'origin.c',
  'transport.c',
  'url.c',
)
