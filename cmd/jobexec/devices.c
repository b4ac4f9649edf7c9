#include "command.h"

const JxCommand jx_command_devices = {.name = "devices"};
