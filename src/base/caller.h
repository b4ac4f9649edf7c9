/* What a command takes from whoever gave it: variables, the files that it names, registry logins.
 * They are this process's own, unless the command came over ssh. Then they came with it, stay in
 * memory, and take the place of the environment for the whole process. */
#pragma once

#include <glib.h>

typedef enum {
    JX_CALLER_WORD = 'w', /* of the command line; the name is its number, from 0 */
    JX_CALLER_VARIABLE = 'v',
    JX_CALLER_FILE = 'f',   /* its text, by its path as the command gives it */
    JX_CALLER_LOGIN = 'l',  /* JxLogin.header, by JxLogin.server */
    JX_CALLER_ID = 'i',     /* the command's; these four have the name "" */
    JX_CALLER_FOLDER = 'd', /* the caller's own path for the workspace */
    JX_CALLER_OUT = 'o',    /* the caller's own path for --out */
    JX_CALLER_UNSURE = 'u', /* JxArguments.unsure_words */
} JxCallerKind;

/* On the caller's machine: adds one value to what is sent. */
void jx_caller_add(GString *sent, JxCallerKind kind, const char *name, const char *value);
/* On the other machine, once, before any thread starts. */
void jx_caller_adopt(const char *sent, size_t length);
gboolean jx_caller_is_remote(void);
/* NULL if it was not sent, or the caller is not remote. */
const char *jx_caller_value(JxCallerKind kind, const char *name);

/* g_getenv() and g_listenv() for the variables that a job may be given. */
const char *jx_caller_getenv(const char *name);
char **jx_caller_listenv(void);
