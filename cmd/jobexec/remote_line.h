/* A command line, made ready for another machine: what travels with it, and its words there. */
#pragma once

#include "command.h"

#include "record/record.h"

typedef enum {
    JX_NO_INPUT,
    JX_PLAIN_INPUT,
    JX_TERMINAL_INPUT, /* each key goes there, Ctrl-C too */
} JxRemoteInput;

typedef struct {
    char *id;
    GString *request;  /* see base/caller.h */
    bool is_secret;    /* it has more than plain words: variables, files or logins */
    char *workspace;   /* or NULL */
    bool with_history; /* see JxTransferPlan */
    GPtrArray *more;   /* of JxSentFolder, for results outside the workspace */
    char *folder;      /* below the copy, where the command starts; NULL if nothing travels */
    JxRemoteInput input;
    bool is_submitted; /* its results wait for `jobexec wait` */
} JxRemoteLine;

/* With `is_submitted`, the command and its arguments are those that follow `submit`. */
JxRemoteLine *jx_remote_line_new(const JxCommand *command, const JxArguments *arguments,
                                 bool is_submitted, GError **error);
void jx_remote_line_free(JxRemoteLine *line);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxRemoteLine, jx_remote_line_free)
