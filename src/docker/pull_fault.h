/* Tells the temporary faults of a pull from the permanent ones. */
#pragma once

#include "base/image_reference.h"

/* The engine reports most faults of a registry as status 500 or inside a 200, so only the words
 * tell them apart. Sets the error's code to match, and says whether another attempt may help.
 * Words inside the image's own name do not count. */
bool jx_pull_fault_classify(GError *error, int status, const JxReference *image);
