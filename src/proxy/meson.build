sources += files(
  'caller.c',
  'create_request.c',
  'followed.c',
  'job_socket.c',
  'message.c',
  'pipelines.c',
  'proxy.c',
  'relay.c',
  'setup.c',
)
