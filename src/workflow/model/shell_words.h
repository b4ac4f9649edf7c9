/* Finds the simple commands of a shell script, without running any of it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *text;    /* without its quotes, and with a '$' for each expansion */
    size_t offset; /* in the script */
    bool literal;  /* it has no variable, substitution, pattern or ${{ }} */
} JxShellWord;

/* Gets the words of one command, without its redirections. */
typedef void (*JxShellVisitor)(const JxShellWord *words, size_t count, void *data);

/* Comments and here-documents are passed over; commands inside $( ) are found. */
void jx_shell_each_command(const char *script, JxShellVisitor visit, void *data);
