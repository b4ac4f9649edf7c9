#include "command.h"

const JxCommand jx_command_check = {.name = "check"};
