/* The command that runs a batch's script. */
#pragma once

#include "base/error.h"

/* How a script with a secret in it reaches its shell, since it cannot be an argument. */
typedef enum {
    JX_SCRIPT_FOR_SH,      /* sh or bash puts it together, and evaluates it */
    JX_SCRIPT_FOR_PYTHON,  /* Python is told to read it from a file */
    JX_SCRIPT_AS_FILE,     /* every script is a file, which {0} names */
    JX_SCRIPT_AS_ARGUMENT, /* it cannot be hidden, since the language is unknown */
} JxScriptPassing;

typedef struct {
    char **words;
    JxScriptPassing passing;
} JxBatchShell;

/* `text` is the value of the key `shell`, or NULL for the default. */
bool jx_batch_shell_parse(const char *text, JxBatchShell *shell, GError **error);
/* The words of the default shell on this machine. Choosing it once saves each job a process. Blocks
 * for a moment. */
char **jx_batch_host_shell(void);
/* The words of a script that only names a program of this machine and its arguments, for which a
 * shell would do nothing but start that program. NULL for any other script. */
char **jx_batch_plain_command(const char *script);
void jx_batch_shell_clear(JxBatchShell *shell);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxBatchShell, jx_batch_shell_clear)

/* The program and its arguments. None of the `hidden` texts is in them: each place where one stands
 * in the script is read from a variable, which is added to `variables` as NAME=VALUE. For
 * JX_SCRIPT_AS_ARGUMENT, `hidden` must be empty. */
char **jx_batch_shell_command(const JxBatchShell *shell, const char *script,
                              const GPtrArray *hidden, GPtrArray *variables);

/* Splits a line into words as a shell would, with nothing expanded. An operator such as | is
 * refused, since it would become an argument and the rest of the line would never run. */
char **jx_batch_split_words(const char *line, GError **error);
