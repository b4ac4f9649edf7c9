#include "command.h"

const JxCommand jx_command_eval = {.name = "eval"};
