#include "command.h"

const JxCommand jx_command_ps = {.name = "ps"};
