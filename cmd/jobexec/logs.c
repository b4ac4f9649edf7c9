#include "command.h"

const JxCommand jx_command_logs = {.name = "logs"};
