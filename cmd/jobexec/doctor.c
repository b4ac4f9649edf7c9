#include "command.h"

const JxCommand jx_command_doctor = {.name = "doctor"};
