#include "command.h"

const JxCommand jx_command_pull = {.name = "pull"};
