/* The commit that a command started on. In a large tree git takes longer than a short job, so
 * nobody waits for it: git writes its answer to a file, and keeps that locked until it is done.
 * The functions block while the disk does. */
#pragma once

#include "record/summary.h"

typedef struct JxCommitQuestion JxCommitQuestion;

/* Has a thread start git in the current folder. NULL if that is in no working tree, or if the
 * answer's file is there already. */
JxCommitQuestion *jx_ask_for_commit(const char *answer_path);
/* Gives the thread a moment to get git going, since git outlasts this process and the thread does
 * not. Accepts NULL. */
void jx_commit_question_free(JxCommitQuestion *question);
/* Sets the summary's commit and whether it was dirty. False while git is at work. */
bool jx_read_commit(const char *answer_path, JxSummaries *summaries, JxSummary *summary);
