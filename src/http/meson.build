sources += files(
  'call.c',
  'client.c',
  'duplex.c',
  'json_lines.c',
  'multi.c',
  'origin.c',
  'url.c',
)
