/* What an image, as the engine describes it, and a create request say together about running it. */
#pragma once

#include "base/json.h"

char **jx_image_command(const json_t *image, const json_t *request);
int jx_image_stop_signal(const json_t *image, const json_t *request);
const char *jx_image_user(const json_t *image, const json_t *request); /* "" for the default */

/* A variable's value in an Env list, or NULL. Sets *index to its place in the list. */
const char *jx_variable_in(const json_t *variables, const char *name, size_t *index);
/* Adds the variables that have git accept a folder although another user owns it. */
void jx_trust_folder(const json_t *image, json_t *request, const char *folder);
