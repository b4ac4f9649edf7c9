/* A command of the program. main() parses its line, and --help, the manual page and the shell
 * completions are made from this description. */
#pragma once

#include "args/args.h"

typedef enum {
    JX_NO_JOB_OPTIONS,
    JX_ALL_JOB_OPTIONS,
    JX_HOST_JOB_OPTIONS, /* those that a job with no container can have */
} JxJobOptions;

typedef struct {
    const char *name;
    const char *summary;     /* one line */
    const char *usage;       /* a line for each form, without "jobexec " */
    const char *description; /* a short paragraph */
    const char *example;     /* shell lines */
    const JxFlag *flags;     /* its own, or NULL; they hide job options of the same name */
    JxJobOptions job_options;
    bool flags_end_at_operand; /* what follows the first operand is a job's command */
    /* Gives the exit code. If it sets `error`, main() prints that. */
    int (*run)(const JxArguments *arguments, GError **error);
} JxCommand;

extern const JxCommand jx_command_run, jx_command_lease, jx_command_pull, jx_command_exec,
    jx_command_logs, jx_command_ps, jx_command_rm, jx_command_devices, jx_command_doctor,
    jx_command_batch, jx_command_workflow, jx_command_check, jx_command_eval, jx_command_submit,
    jx_command_jobs, jx_command_wait, jx_command_cancel, jx_command_prune, jx_command_proxy;

/* All of them, in the order of --help, ending with NULL. */
extern const JxCommand *const jx_commands[];

/* `words` follow the command's name, and end with NULL. */
JxArguments *jx_command_parse(const JxCommand *command, const char *const *words, GError **error);
/* Runs "COMMAND ARGUMENT...", which ends with NULL. Prints any error, and gives the exit code. */
int jx_dispatch(const char *const *words);
/* The program when it is called as `docker` (docker_link.c). */
int jx_docker_link_main(int argc, char **argv);
