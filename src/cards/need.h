/* What a job's request for cards comes to on this machine. */
#pragma once

#include "cards/request.h"
#include "cards/selection.h"

typedef enum {
    JX_NEED_ACCEL,     /* --accel: the job gets the vendor's preset */
    JX_NEED_NAMED,     /* Docker's own words, which change only if the choice of cards is ours */
    JX_NEED_FIXED,     /* the cards of a container that exists */
    JX_NEED_ANNOUNCED, /* it does not wait: its container runs, or we cannot see its cards */
} JxNeedKind;

typedef struct {
    JxNeedKind kind;
    JxSelection selection; /* the cards to lease */
    unsigned all;          /* --accel-all, or 0 */
    bool is_on_host, is_privileged, shares;
    json_t *variables;
    char *leaking_flag; /* the flag that would reach cards outside the lease, or NULL */

    /* From jx_need_resolve(). */
    JxCardSet among;   /* the cards to choose from */
    bool is_rewritten; /* Docker's own words are replaced by the leased cards */
    JxCardSet numbers; /* bit N: the job gets the Nth of its leased cards; 0 if it gets them all */
    bool by_module;    /* they count in the order of the modules, and not of the indices */
    char *notice;      /* for the user, or NULL */
} JxNeed;

/* False when the job uses no cards. It looks at no hardware. */
bool jx_need_read(const JxCardRequest *request, JxNeed *need);
void jx_need_clear(JxNeed *need);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxNeed, jx_need_clear)

/* Settles what "all" and the cards' numbers mean, once. `parent` has the cards of the lease that
 * serves the job, or is 0. Fails if no amount of waiting would help. */
bool jx_need_resolve(JxNeed *need, const JxCards *cards, JxCardSet parent, GError **error);
/* Changes a create request so that the container gets the cards that the job uses, of the `leased`
 * ones. */
void jx_need_apply(const JxNeed *need, const JxCards *cards, JxCardSet leased, json_t *request);
