/* Decides which jobs --resume keeps. */
#pragma once

#include "plan/front_end.h"
#include "report/folder.h"

JxResume *jx_resume_new(const JxRunSettings *settings, JxFolder *folder);
void jx_resume_free(JxResume *resume);

/* The earlier success of a job that is kept, for the caller to free. Sets the job's outputs. With
 * NULL, *why_again may be set to why a success is not kept. */
JxOutcome *jx_resume_keep(JxResume *resume, JxNode *job, char **why_again);
const char *jx_resume_fingerprint(JxResume *resume, JxNode *job);
/* A job starts. Gives its new stamp. */
guint64 jx_resume_start(JxNode *job);
/* Any node has ended. */
void jx_resume_end(JxNode *node);
/* A warning about the jobs that were kept, or NULL. */
char *jx_resume_warning(const JxResume *resume);

/* For front ends: what the jobs of this run run on. */

/* The stamp of a folder's files (base/worktree.h), or NULL. Blocks the first time. */
const char *jx_resume_files(JxResume *resume, const char *folder);
/* For JxFrontEnd.keeps: how the files differ from those with the `earlier` stamp, or NULL. */
char *jx_resume_compare_files(JxResume *resume, const char *folder, const char *earlier);
/* Visits each success that may be kept. */
void jx_resume_each_success(const JxResume *resume, JxOutcomeVisitor visit, void *data);
/* An object for the front end to fill before the run: by an image's name, its present id. */
json_t *jx_resume_images(JxResume *resume);
/* For JxFrontEnd.keeps: how that differs from the `earlier` id, or NULL. */
char *jx_resume_compare_image(const JxResume *resume, const char *name, const char *earlier);
/* Both changes as one text, or NULL if neither is given. Takes them over. */
char *jx_resume_join_changes(char *of_files, char *of_image);
