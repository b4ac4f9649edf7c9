#include "command.h"

const JxCommand jx_command_run = {.name = "run"};
