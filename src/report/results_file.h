/* The name of results.csv in the --out folder. Users and their jobs often have a file of that name
 * there, so a file is replaced only while it has the content that jobexec gave it. Otherwise the
 * table is results~2.csv, and so on. The journal has the checksums of that content. */
#pragma once

#include "report/journal.h"

#define JX_RESULTS_CSV "results.csv"

typedef struct {
    const JxFolderWriter *out;
    json_int_t checksums[3]; /* the newest first, which a crash may have kept from being written */
    char name[32];           /* the one that was used last; the writer's thread sets it */
} JxResultsFile;

void jx_results_file_replay(JxResultsFile *file, const json_t *line);
/* Lists the checksums again, in a journal that has been cleared. */
void jx_results_file_list(const JxResultsFile *file, JxJournal *journal);
/* Removes an earlier run's table. Blocks. */
void jx_results_file_remove(JxResultsFile *file);
/* Adds `write`, whose bytes are the table, to the writer. One at a time. */
void jx_results_file_write(JxResultsFile *file, JxJournal *journal, JxWrite write);
