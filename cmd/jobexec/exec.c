#include "command.h"

const JxCommand jx_command_exec = {.name = "exec"};
