/* --help, which is written from the tables of commands and options. */
#pragma once

#include "command.h"

#define JX_SUMMARY "runs container jobs on accelerator machines"
#define JX_PROMISE "No job outlives its caller, no two jobs share a card, and no status lies."

/* The options of a command under one title. */
typedef struct {
    const char *title;
    GPtrArray *flags; /* of JxFlag */
} JxFlagSection;

/* Of JxFlagSection: its own flags, then each group of the job options that it takes. */
GArray *jx_command_sections(const JxCommand *command);

/* "-e, --env NAME[=VALUE]" */
char *jx_flag_spelling(const JxFlag *flag);

void jx_write_overview(GString *out);
void jx_write_help(GString *out, const JxCommand *command);
