sources += files(
  'cancel_socket.c',
  'command_record.c',
  'command_writer.c',
  'commit.c',
  'history.c',
  'keeper_link.c',
  'prune.c',
  'record.c',
  'state_folder.c',
  'summary.c',
)
