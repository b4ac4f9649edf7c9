sources += files(
  'card_holders.c',
  'labels.c',
)
