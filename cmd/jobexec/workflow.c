#include "command.h"

const JxCommand jx_command_workflow = {.name = "workflow"};
