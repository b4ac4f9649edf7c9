/* The far end of session/small_files.h. */
#pragma once

#include "link.h"

void put_file(Message *message);
void take_files(Message *message, Link *link);
