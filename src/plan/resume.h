/* Decides which jobs --resume keeps. */
#pragma once

#include "plan/front_end.h"
#include "report/folder.h"

typedef struct JxResume JxResume;

JxResume *jx_resume_new(const JxRunSettings *settings, JxFolder *folder);
void jx_resume_free(JxResume *resume);

/* The earlier success of a job that is kept, for the caller to free; or NULL. Sets its outputs. */
JxOutcome *jx_resume_keep(JxResume *resume, JxNode *job);
const char *jx_resume_fingerprint(JxResume *resume, JxNode *job);
/* A job starts. Gives the stamp of this execution. */
guint64 jx_resume_start(JxNode *job);
/* Any node has ended. */
void jx_resume_end(JxNode *node);
