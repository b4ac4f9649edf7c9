/* What a check of input files found. A check goes on after a fault, so that one run shows all. */
#pragma once

#include "yaml/yaml.h"

/* In rising order. */
typedef enum {
    JX_PROBLEM_WARNING, /* valid, but suspect or not runnable here */
    JX_PROBLEM_SCRIPT,  /* the file is valid, but a script or a value in it cannot work */
    JX_PROBLEM_ERROR,
} JxSeverity;

/* Of each severity, so that warnings never crowd out an error. */
#define JX_PROBLEMS_MOST_SHOWN 200

typedef struct JxProblems JxProblems;

JxProblems *jx_problems_new(void);
void jx_problems_free(JxProblems *problems);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxProblems, jx_problems_free)

/* The position is copied: problems outlive their file. */
void jx_problems_add(JxProblems *problems, JxSeverity severity, JxPosition at, const char *format,
                     ...) G_GNUC_PRINTF(4, 5);
/* The same at byte `offset` of a scalar's text. */
void jx_problems_add_in(JxProblems *problems, JxSeverity severity, const JxYaml *scalar,
                        size_t offset, const char *format, ...) G_GNUC_PRINTF(5, 6);
/* An error at a node. Returns false, so that a failure is one statement. */
bool jx_problems_error(JxProblems *problems, const JxYaml *node, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Takes over an error whose message already says where it is. Returns false. */
bool jx_problems_take(JxProblems *problems, GError *error);
void jx_problems_copy_errors(JxProblems *problems, const JxProblems *from);

/* How many were added that are at least that severe. */
size_t jx_problems_count(const JxProblems *problems, JxSeverity least);
/* Lines of "FILE:LINE:COLUMN: cause", in the order of their places, without repeats, and safe for a
 * terminal; "" if there are none. Those less severe than `fatal` have "warning: " before the cause.
 * One line counts those that are past the most shown. */
char *jx_problems_format(const JxProblems *problems, JxSeverity fatal);
