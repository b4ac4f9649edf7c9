/* Paths into jansson values. A path is keys joined by dots, such as "HostConfig.Binds"; it is
 * always our own text. Every getter accepts NULL and a value of the wrong type. */
#pragma once

#include "base/error.h"

#include <jansson.h>

json_t *jx_json_at(const json_t *root, const char *path);
const char *jx_json_string(const json_t *root, const char *path); /* or NULL */
gint64 jx_json_integer(const json_t *root, const char *path);     /* or 0 */
bool jx_json_true(const json_t *root, const char *path);
/* Whether the value there is this string. */
bool jx_json_is(const json_t *root, const char *path, const char *text);

/* These take over `value`, and make the objects (and the array) on the way. */
void jx_json_set(json_t *root, const char *path, json_t *value);
void jx_json_append(json_t *root, const char *path, json_t *value);
/* The object at `path`, made if it is not there. */
json_t *jx_json_ensure_object(json_t *root, const char *path);

/* A string from any bytes: what is not UTF-8 becomes U+FFFD, where json_string() gives NULL. */
json_t *jx_json_text(const char *bytes);
/* NULL-terminated lists of strings, to and from arrays. */
json_t *jx_json_from_strv(const char *const *strings);
char **jx_json_to_strv(const json_t *array);

/* Free the text with g_free(). `flags` are jansson's; any kind of value is accepted. */
char *jx_json_dump(const json_t *value, size_t flags);
/* Errors are "PATH:LINE:COLUMN: cause", and quote no value. */
json_t *jx_json_load_file(const char *path, size_t limit, GError **error);
