sources += files(
  'accel.c',
  'cards.c',
  'habana.c',
  'neuron.c',
  'nvidia.c',
  'placement.c',
  'preset.c',
  'rocm.c',
  'sysroot.c',
  'want.c',
)
