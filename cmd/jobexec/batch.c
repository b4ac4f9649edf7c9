#include "command.h"

const JxCommand jx_command_batch = {.name = "batch"};
