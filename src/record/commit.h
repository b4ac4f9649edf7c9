/* The commit that a command started on. In a large tree git takes longer than a short job, so
 * nobody waits for it: git writes its answer to a file, and keeps that locked until it is done.
 * Both functions block. */
#pragma once

#include "record/summary.h"

/* Starts git in the current folder, if that is in a working tree. */
void jx_ask_for_commit(const char *answer_path);
/* Sets the summary's commit and whether it was dirty. False while git is at work. */
bool jx_read_commit(const char *answer_path, JxSummaries *summaries, JxSummary *summary);
