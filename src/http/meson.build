sources += files(
  'call.c',
  'duplex.c',
  'json_lines.c',
  'libcurl.c',
  'origin.c',
  'transport.c',
  'url.c',
  'websocket.c',
)
