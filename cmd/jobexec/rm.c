#include "command.h"

const JxCommand jx_command_rm = {.name = "rm"};
