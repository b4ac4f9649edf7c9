/* What a job's entry says about the way it takes its turn. Entries of earlier releases say none of
 * it, which is the same as all zeros. */
#pragma once

#include "cards/selection.h"

#define JX_PRIORITY_LIMIT 100

typedef struct {
    char *key;      /* by which its descendants find the lease, or NULL */
    char *job;      /* the key of its pipeline job, or NULL */
    char **parents; /* the keys of the leases that it is served from, innermost first; or NULL */
    bool is_named;  /* it asks in Docker's own words, and so shares within its pipeline job */
    unsigned share; /* --accel-share, or 0 */

    /* Of a holder. */
    char *
        *passed; /* the entries of the waiters that it has passed while they were first; or NULL */

    /* Of a waiter. */
    JxSelection among; /* it gets no other cards; with no vendor, it may get any */
    int priority;
    bool is_overdue; /* so many have overtaken it that it now goes first */
    char *bell;      /* see lockqueue/bell.h; or NULL */
    gint64 view;     /* equal in processes that see the same cards */
} JxTerms;

void jx_terms_clear(JxTerms *terms);
void jx_terms_encode(const JxTerms *terms, json_t *record);
/* Accepts any record that another user wrote. */
JxTerms jx_terms_decode(const json_t *record);
